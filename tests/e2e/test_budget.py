"""The probe budget, as far as it shows without a stopwatch. tests/bench has the timed half."""

import json
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import HEAPTOP, Heaptop, Process, Stat, tool, wait_until
from native import Native, command, counts
from probes import breakpoint_addresses, breakpoints

# 1,000 calls take about a millisecond of traps, a tenth of what a thread can save up.
FEW = {"entry": "mixed", "count": 1000, "min": 1, "max": 3000}
STEADY = {"entry": "malloc", "shape": "steady", "rate": 200_000, "min": 16, "max": 512}


def start_top(*options):
    return Heaptop("top", "--format", "json", "-i", "100ms", *options)


def test_thread_under_the_budget_is_exact():
    target = Native.launch()
    tid = target.thread()
    stat = Stat("-p", target.pid)
    tally = target.run(tid, **FEW)
    report = stat.report()
    assert report.heap(target.pid, "glibc")["accuracy"] == "exact"
    assert counts(report.threads(target.pid, "glibc")[tid]) == counts(tally)
    assert report.process(target.pid)["probe_ns"] > 0


@pytest.mark.parametrize("shape", ["steady", "periodic"])
def test_estimate_holds_the_truth(shape):
    """A 95% interval misses now and then, so one run in three may."""
    held = 0
    for _ in range(3):
        target = Native.launch()
        busy, idle = target.thread(), target.thread()
        stat = Stat("--budget", "10", "-p", target.pid)
        tally = target.run(busy, **STEADY | {"shape": shape, "ms": 3000})
        report = stat.report()
        heap = report.heap(target.pid, "glibc")
        assert heap["accuracy"] in ("estimated", "lower_bound")
        assert idle not in report.threads(target.pid, "glibc")
        if heap["accuracy"] == "estimated":
            held += abs(heap["bytes"] - tally["bytes"]) <= heap["error"] * heap["bytes"]
        if held == 2:
            break
    assert held == 2


def test_too_few_windows_give_a_lower_bound():
    target = Native.launch()
    tid = target.thread()
    stat = Stat("--budget", "0.05", "-p", target.pid)
    tally = target.run(tid, entry="malloc", ms=500, min=64, max=64)
    report = stat.report()
    heap = report.heap(target.pid, "glibc")
    assert heap["accuracy"] == "lower_bound"
    assert 0 < heap["bytes"] < tally["bytes"]
    assert report.process(target.pid)["notes"]


def test_no_budget_leaves_only_counters():
    probed, counted = Native.launch("glibc"), Native.launch("jemalloc")
    stat = Stat("--budget", "0", "-p", f"{probed.pid},{counted.pid}")
    for target in (probed, counted):
        target.run(target.thread(), entry="malloc", count=1000, min=64, max=64)
        assert breakpoints(target.pid) == 0
    report = stat.report()
    heap = report.heap(probed.pid, "glibc")
    assert (heap["accuracy"], heap["bytes"]) == ("unknown", None)
    assert report.heap(counted.pid, "jemalloc")["accuracy"] == "exact"
    assert report.heap(counted.pid, "jemalloc")["bytes"] >= 64_000


def test_pauses_arms_no_allocation_probes():
    target = Native.launch()
    Heaptop("pauses", "-p", target.pid)
    assert breakpoints(target.pid) == 0


def test_hot_process_is_disarmed_and_a_calm_one_is_exact_again():
    target = Native.launch()
    tid = target.thread()
    top = start_top("-p", target.pid)
    entry_points = breakpoint_addresses(target.pid)
    assert entry_points
    target.start(tid, entry="malloc", ms=10**6, min=64, max=64)
    wait_until(lambda: not entry_points & breakpoint_addresses(target.pid), "the probes to go")
    top.report_when(lambda report: report.heap(target.pid, "glibc")["accuracy"] == "estimated")
    target.stop(tid)

    def counted_exactly():
        tally = target.run(target.thread(), **FEW | {"count": 100})
        # The first may have been made before the calls.
        report = [top.next_report() for _ in range(3)][-1]
        thread = report.threads(target.pid, "glibc").get(tally["tid"])
        return thread and thread["accuracy"] == "exact" and counts(thread) == counts(tally)

    wait_until(counted_exactly, "exact counts")
    wait_until(lambda: breakpoint_addresses(target.pid) == entry_points, "no other probes")
    assert top.next_report().heap(target.pid, "glibc")["accuracy"] != "exact"


def test_children_do_not_keep_inherited_breakpoints():
    """More children than may be armed on one file: the rest must not pay for traps unseen."""
    target = Native.launch()
    start_top("-p", target.pid)
    workers = [target.fork() for _ in range(40)]
    wait_until(lambda: sum(breakpoints(pid) > 0 for pid in workers) <= 16, "the sweep")


def bpf_objects_of(pid):
    """The IDs of the programs, maps and links that a process holds."""
    ids = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fields = dict(re.findall(r"^(\w+):\s*(.*)", info.read_text(), re.MULTILINE))
        except FileNotFoundError:
            continue
        ids |= {(kind, int(fields[f"{kind}_id"])) for kind in ("prog", "map", "link")
                if f"{kind}_id" in fields}
    return ids


def bpf_objects_in_the_kernel():
    def listed(kind):
        listing = subprocess.run([tool("bpftool"), "-j", kind, "show"], stdout=subprocess.PIPE)
        return {(kind, item["id"]) for item in json.loads(listing.stdout) if "id" in item}

    return listed("prog") | listed("map") | listed("link")


def test_sigkill_at_any_moment_leaves_nothing():
    hot, calm = Native.launch("glibc"), Native.launch("tcmalloc")
    tid = hot.thread()
    hot.start(tid, entry="malloc", ms=10**6)
    moments = random.Random(5)
    held = set()
    for round in range(12):
        mode = ["--exact"] if round % 3 == 0 else ["--budget", "50"]
        heaptop = Process(HEAPTOP, "stat", *mode, "-p", f"{hot.pid},{calm.pid}")
        time.sleep(moments.uniform(0, 0.4))
        held |= bpf_objects_of(heaptop.pid)
        heaptop.signal(signal.SIGKILL)
        heaptop.wait()
        wait_until(lambda: breakpoints(hot.pid) + breakpoints(calm.pid) == 0, "the traps to go")
    assert held
    wait_until(lambda: not held & bpf_objects_in_the_kernel(), "the kernel to free everything")
    assert hot.stop(tid)["calls"] > 0
    hot.process.finish()


def test_sigkill_lets_a_held_command_run_on():
    stat = Stat("--exact", "--no-preload", "--", *command("glibc"))
    target = Native(stat)
    stat.signal(signal.SIGKILL)
    stat.wait()
    assert len(target.ask("forks", n=5, count=10)) == 5
    assert breakpoints(target.pid) == 0


@pytest.mark.parametrize("options", [["--exact"], []], ids=["exact", "default"])
def test_two_heaptops_on_one_target(options):
    target = Native.launch()
    tid = target.thread()
    first = Stat("--exact", "-p", target.pid)
    alone = target.run(tid, **FEW)
    second = Stat(*options, "-p", target.pid)
    together = target.run(tid, **FEW)
    first_report = first.report()
    last = target.run(tid, **FEW)
    second_report = second.report()

    for report, tallies in [(first_report, [alone, together]), (second_report, [together, last])]:
        thread = report.threads(target.pid, "glibc")[tid]
        assert thread["accuracy"] == "exact"
        assert counts(thread) == tuple(map(sum, zip(*map(counts, tallies))))
