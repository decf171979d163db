"""What a native profile costs at default settings, beside heaptrack and bcc's memleak."""

import subprocess
from functools import partial
from pathlib import Path

from benchmark import e2e, goal, heaptrack, measure, private_copy, run, scratch, seconds, timed
import native
from profiles import Profiling

SOURCE = """#include <map>
#include <regex>
int main(int, char **argv) {
    std::map<std::string, std::regex> patterns{{argv[0], std::regex(argv[1])}};
    return std::regex_match(argv[2], patterns[argv[3]]);
}
"""


profile = partial(Profiling, "--")


def compile_cxx():
    folder = scratch()
    (folder / "source.cc").write_text(SOURCE)
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    subprocess.run(["g++", "-E", "source.cc", "-o", "source.ii"], cwd=folder, check=True)
    command = [compiler, "-quiet", "-fpreprocessed", "-O2", folder / "source.ii", "-o", "/dev/null"]

    wall = measure("compiling <regex> at -O2", "s", {
        "alone": lambda: timed(e2e.Process, *command),
        "heaptop profile --": lambda: timed(profile, *command),
    }, rounds=9)
    goal("slowdown, in percent", wall.percent_over("heaptop profile --", "alone"), at_most=5)
    assert profile(*command).profile_at_exit().within("xmalloc")


def kernel_headers():
    """bcc compiles its program, and wants Debian's two header trees as one."""
    common = next(Path("/usr/src").glob("linux-headers-*-common"), None)
    if not common:
        raise e2e.Missing("linux-headers-amd64 is not installed")
    merged = scratch()
    for tree in common, common.with_name(common.name.replace("common", "amd64")):
        subprocess.run(["cp", "-rsT", "--update", tree, merged], stderr=subprocess.DEVNULL)
    return merged


def malloc_loop():
    command = native.command("glibc")
    libc, headers = private_copy("/lib/x86_64-linux-gnu/libc.so.6"), kernel_headers()

    def pair_ns(process, attach=lambda pid: None):
        target = native.Native(process)
        tid = target.thread()
        attach(target.pid)
        tally = target.run(tid, min=16, max=512, ms=int(seconds(3) * 1000))
        return tally["cpu_ns"] / tally["calls"]

    def memleak(pid):
        peer = e2e.Process(e2e.tool("memleak-bpfcc"), "-p", pid, "-O", libc, 1,
                           env={"BCC_KERNEL_SOURCE": headers, "PYTHONUNBUFFERED": 1})
        peer.expect("[")

    ns = measure("malloc and free", "ns", {
        "alone": lambda: pair_ns(e2e.Process(*command)),
        "heaptop profile --": lambda: pair_ns(profile(*command)),
        "heaptop profile -p": lambda: pair_ns(e2e.Process(*command),
                                              lambda pid: Profiling("-p", pid)),
        "heaptrack": lambda: pair_ns(heaptrack(*command)),
        "memleak": lambda: pair_ns(e2e.Process(*command, env={"LD_LIBRARY_PATH": libc.parent}),
                                   memleak),
    }, rounds=3)
    for way in "--", "-p":
        ours = max(ns[f"heaptop profile {way}"] - ns["alone"], 0.1)
        for peer, least in ("heaptrack", 10), ("memleak", 100):
            goal(f"{peer}'s cost over ours with {way}", (ns[peer] - ns["alone"]) / ours,
                 at_least=least)


def equal_sites():
    """The share of the small blocks, at default settings. The truth is 50%."""
    program = e2e.workload("profile/glibc")

    def share(job, duration, preload):
        options = ["-d", seconds(duration)]
        target = Profiling(*options, "--", program) if preload else e2e.Process(program)
        target.expect("ready")
        profiling = target if preload else Profiling(*options, "-p", target.pid)
        while profiling.popen.poll() is None:
            target.ask(job)
        samples = profiling.profile()
        small, large = (samples.within(site).bytes for site in ("small_site", "large_site"))
        return 100 * small / (small + large)

    shares = measure("two sites of equal bytes", "%", {
        f"{order}, preload": lambda order=order: share(f"{order} 800", 3, True)
        for order in ("interleaved", "phased", "shuffled")})
    goal("worst error, in points", max(abs(value - 50) for value in shares.values()), at_most=2)
    measure("the same in windows", "%", {
        "interleaved": lambda: share("interleaved 800", 10, False),
        "phases of equal time": lambda: share("paced 100", 10, False),
        "the large blocks in bursts": lambda: share("bursts 20", 10, False),
        "the same in a tight loop": lambda: share("phased 800", 10, False)}, rounds=3)


run(compile_cxx, malloc_loop, equal_sites)
