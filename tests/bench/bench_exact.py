"""What one call costs under --exact, beside the least a probe can cost, and beside bpftrace."""

import re
import subprocess

from benchmark import bpftrace, e2e, goal, measure, private_copy, run, seconds
import native

LIBRARIES = {"glibc": "libc.so.6", "musl": None, "jemalloc": "libjemalloc.so.2",
             "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2",
             "glibc-endbr64": "libc.so.6"}


def call_ns(command, attach):
    target = native.Native(e2e.Process(*command))
    tid = target.thread()
    attach(target.pid)
    tally = target.run(tid, ms=int(seconds(0.5) * 1000))
    return tally["cpu_ns"] / tally["calls"]


def on_a_copy(build):
    """A command that runs this build on a copy of its allocator, and that copy."""
    command = native.command(build)
    if build == "glibc-endbr64":
        copy = private_copy(native.endbr64_libraries() / "libc.so.6")
        command[2] = f"{copy.parent}:{command[2]}"
        return command, copy
    if build == "musl":
        copy = private_copy("/lib/ld-musl-x86_64.so.1")
        return [copy, *command], copy
    copy = private_copy(f"/usr/lib/x86_64-linux-gnu/{LIBRARIES[build]}")
    return ["env", f"LD_LIBRARY_PATH={copy.parent}", *command], copy


def emulated_malloc(library):
    """The file offset of malloc, which must begin with an instruction that the kernel emulates."""
    symbols = subprocess.check_output(["nm", "-D", library], text=True)
    address = int(re.search(r"(\w+) T malloc@", symbols)[1], 16)
    code = subprocess.check_output(["objdump", "-dF", f"--start-address={address}",
                                    f"--stop-address={address + 16}", library], text=True)
    return re.search(r"File Offset: (\w+)\):\n.*\tpush", code)[1]


def compare(build):
    command, library = on_a_copy(build)
    floor_command, glibc = on_a_copy("glibc")
    offset = emulated_malloc(glibc)

    def empty_program(pid):
        e2e.Process(e2e.workload("odd/empty-probe"), glibc, offset, pid).expect("ready")

    def peer(pid):
        bpftrace(f"uprobe:{library}:malloc {{ @bytes[tid] = sum(arg0); }}")

    ns = measure(f"malloc and free on {build}", "ns", {
        "alone": lambda: call_ns(command, lambda pid: None),
        "heaptop --exact": lambda: call_ns(command, lambda pid: e2e.Stat("--exact", "-p", pid)),
        "bpftrace": lambda: call_ns(command, peer),
        "glibc alone": lambda: call_ns(floor_command, lambda pid: None),
        "glibc with an empty program": lambda: call_ns(floor_command, empty_program),
    })
    ours, theirs = ns["heaptop --exact"] - ns["alone"], ns["bpftrace"] - ns["alone"]
    floor = ns["glibc with an empty program"] - ns["glibc alone"]
    goal("cost over an empty program's", ours / floor, at_most=1.1)
    if build != "musl":
        goal("bpftrace's cost over ours", theirs / ours, at_least=1 if build == "glibc" else 10)


def exact_calls():
    for build in LIBRARIES:
        compare(build)


run(exact_calls)
