"""A short run of each fuzzer from a fixed seed. With FUZZ_SECONDS, a long one from a new seed."""

import os
import shutil
import subprocess

import pytest

import dotnet
from harness import BUILD, Process, workload
from java_sites import Sites
from languages import go
from targets import RUNTIME_BINARIES, libjvm

COMMAND_LINES = [
    "stat -p 1,2 -d 1.5 --format json -o file --budget 0.5 --exclude a",
    "top -b -i 500ms -n 3 --sort pid --rows 5 --comm x --cgroup /a",
    "serve --web.listen-address [::1]:9479 --labels pid,thread --expire 2m",
    "profile --live --sample-bytes 512k --no-preload -- ls -l",
    "check --exact --allocator f:2 --pause-probes usdt:a:b,func:c",
]
NAMES = [
    "a) R 1 (b\n",
    "/kubepods.slice/kubepods-pod" + "0f_" * 12 + ".slice/cri-containerd-" + "ab" * 32 + ".scope",
    "/lxc.payload.x/system.slice/shop.service",
    "-4@%esi 8@16(%rsp) 8@$-1 4@malloc+8(%rip) 2@(%rax,%rbx,4) 1@%ah 8f@%xmm0",
    "Map`2+Entry[A\\,,List`1[B*[]]][,][]",
    "[[Ljava/util/Map$Entry;",
]
# With compressed pointers a small heap ends at 4 GiB. The serial collector's Eden is its start.
JVM_HEAP_BYTES = 64 << 20
JVM_FLAGS = ["-XX:+UseSerialGC", f"-Xms{JVM_HEAP_BYTES}", f"-Xmx{JVM_HEAP_BYTES}",
             "-XX:ReservedCodeCacheSize=32m", "-Xbatch"]
SHORT_INPUTS = ["-len_control=0", "-max_len=64"]


def plant(corpus, seeds):
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_text(seed)


def fuzz(name, corpus, runs, *options, binary="", **variables):
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    result = subprocess.run(
        [BUILD / "tests/fuzz" / f"fuzz_{name}", corpus, *length, "-timeout=60", "-close_fd_mask=2",
         "-verbosity=0", "-malloc_limit_mb=512", f"-artifact_prefix={BUILD}/{name}-", *options],
        env=os.environ | variables | {"FUZZ_BINARY": str(binary), "G_SLICE": "always-malloc"},
        stderr=subprocess.PIPE, text=True, errors="replace")
    assert result.returncode == 0, f"FUZZ_BINARY={binary}\n{result.stderr[-6000:]}"


@pytest.mark.parametrize("fuzzer", ["binary", "frames"])
def test_whole_files(fuzzer, tmp_path):
    for name in ("odd/freestanding-64", "odd/exceptions", "native/musl-static",
                 "lttng/gcc-O2-library"):
        shutil.copy(workload(name), tmp_path)
    shutil.copy(BUILD / "libheaptop-preload.so", tmp_path)
    fuzz(fuzzer, tmp_path, 2500)


def test_options(tmp_path):
    plant(tmp_path, (line.replace(" ", "\n") for line in COMMAND_LINES))
    fuzz("options", tmp_path, 20_000)


@pytest.mark.parametrize("name", RUNTIME_BINARIES)
def test_reads(name, tmp_path):
    fuzz("reads", tmp_path, 8, *SHORT_INPUTS, binary=RUNTIME_BINARIES[name]())


@pytest.mark.parametrize("name", RUNTIME_BINARIES)
def test_memory(name, tmp_path):
    fuzz("memory", tmp_path, 1000, "-use_value_profile=1", binary=RUNTIME_BINARIES[name]())


def test_names(tmp_path):
    plant(tmp_path, NAMES)
    fuzz("names", tmp_path, 2000, binary=BUILD / "libheaptop-preload.so")


def test_stacks(tmp_path):
    fuzz("stacks", tmp_path, 2000, "-len_control=0", "-max_len=1024")


@pytest.mark.parametrize("release", ["go", "go1.26"])
def test_lines(release, tmp_path):
    fuzz("lines", tmp_path, 300, *SHORT_INPUTS, binary=go(release, "sites")[0])


def test_nettrace(tmp_path):
    """The seed is a real stream, with the events of compiled and of precompiled methods."""
    Process(*dotnet.command(10), env=dotnet.ENVIRONMENT | {
        "DOTNET_EnableEventPipe": 1, "DOTNET_EventPipeOutputPath": tmp_path / "seed",
        "DOTNET_EventPipeRundown": 0, "DOTNET_EventPipeEnableStackwalk": 0,
        "DOTNET_EventPipeConfig": "Microsoft-Windows-DotNETRuntime:2000000010:5"}).finish()
    assert "Main".encode("utf-16-le") in (tmp_path / "seed").read_bytes()
    fuzz("nettrace", tmp_path, 100)


@pytest.mark.parametrize("jdk", [8, "system", 25])
def test_jvm(jdk, tmp_path):
    target = Sites(jdk, *JVM_FLAGS)
    fuzz("jvm", tmp_path, 500, *SHORT_INPUTS, binary=libjvm(jdk), FUZZ_PID=str(target.pid),
         FUZZ_HEAP=str((4 << 30) - JVM_HEAP_BYTES))
