"""The file that holds each allocator and runtime, for tests that damage it."""

from pathlib import Path

import jvm
from harness import runtime, tool, workload

SYSTEM_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def find(folder, name):
    return next(folder.rglob(name))


def libjvm(jdk):
    return find(jvm.java(jdk).resolve().parents[1], "libjvm.so")


# Functions, so that a missing runtime skips only its own tests.
RUNTIME_BINARIES = {
    "glibc": lambda: SYSTEM_LIBRARIES / "libc.so.6",
    "musl": lambda: workload("native/musl-static"),
    "jemalloc": lambda: SYSTEM_LIBRARIES / "libjemalloc.so.2",
    "tcmalloc": lambda: SYSTEM_LIBRARIES / "libtcmalloc_minimal.so.4",
    "mimalloc": lambda: SYSTEM_LIBRARIES / "libmimalloc.so",
    "hotspot-8": lambda: libjvm(8),
    "hotspot": lambda: libjvm("system"),
    "hotspot-bare": lambda: libjvm("bare"),
    "coreclr": lambda: find(runtime("dotnet10"), "libcoreclr.so"),
    "go": lambda: tool("gofmt").resolve(),
    "v8": lambda: find(runtime("node26", "lib"), "libnode.so*"),
    "cpython": lambda: Path("/usr/bin/python3"),
    "ruby": lambda: find(SYSTEM_LIBRARIES, "libruby-*.so*"),
}
