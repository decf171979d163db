"""Drives tests/workloads/native, whose main.c describes the commands and their settings.

    target = Native.launch("jemalloc")
    tid = target.thread()
    stat = Stat("--exact", "-p", target.pid)
    tally = target.run(tid, shape="bursty", rate=1_000_000, ms=2000, min=16, max=512)

A tally has `tid`, `bytes`, `calls`, `ns` and `cpu_ns`.
"""

import json

from harness import Process, runtime, workload

LINKED_BUILDS = [
    "glibc", "glibc-static", "musl", "musl-static", "jemalloc", "jemalloc-bundled",
    "jemalloc-static", "jemalloc-prefixed", "tcmalloc", "tcmalloc-bundled", "tcmalloc-static",
    "mimalloc"]
# These run a linked build on a newer library. So does "jemalloc-newer", which lacks aligned_alloc.
BUILDS = LINKED_BUILDS + ["glibc-endbr64", "tcmalloc-newer"]


def heap_name(build):
    return build.split("-")[0]


def endbr64_libraries():
    return runtime("glibc2.39", "x86_64-conda-linux-gnu/sysroot/lib64")


def command(build):
    if build in LINKED_BUILDS:
        return [workload(f"native/{build}")]
    program = workload(f"native/{heap_name(build)}")
    if build == "glibc-endbr64":
        libraries = endbr64_libraries()
        return [libraries / "ld-linux-x86-64.so.2", "--library-path",
                f"{libraries}:/usr/lib/x86_64-linux-gnu", program]
    return ["env", f"LD_LIBRARY_PATH={runtime('allocators', 'lib')}", program]


def counts(figures):
    """The bytes and calls of a tally, or of a thread or heap in a report."""
    return figures["bytes"], figures["calls"]


def reported_counts(threads, tallies):
    """What `threads`, from a report, hold for the same TIDs as `tallies`, in the same order."""
    return [counts(threads.get(tally["tid"], {"bytes": 0, "calls": 0})) for tally in tallies]


class Native:
    """`process` is the workload, or a heaptop that runs it as its command."""

    def __init__(self, process):
        self.process = process
        self.pid = int(process.expect("ready"))

    @classmethod
    def launch(cls, build="glibc", **options):
        return cls(Process(*command(build), **options))

    def ask(self, verb, **settings):
        words = [verb] + [f"{key}={value}" for key, value in settings.items()]
        return json.loads(self.process.ask(" ".join(words)))

    def thread(self, name="worker"):
        return self.ask("thread", name=name)

    def fork(self, name="worker"):
        return self.ask("fork", name=name)

    def start(self, tid, **job):
        self.ask("start", tid=tid, **job)

    def wait(self, tid):
        return self.ask("wait", tid=tid)

    def stop(self, tid):
        return self.ask("stop", tid=tid)

    def exit(self, tid):
        self.ask("exit", tid=tid)

    def run(self, tid, **job):
        self.start(tid, **job)
        return self.wait(tid)
