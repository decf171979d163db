"""Large requests of a process that is over the budget, which windows alone would miss."""

import signal

import pytest

from harness import Process, Stat, wait_until, workload
from native import Native, heap_name
from probes import breakpoint_addresses, breakpoints
from profiles import NO_STACK, Profiling

HOT = {"entry": "malloc", "shape": "steady", "rate": 200_000, "min": 16, "max": 64, "ms": 10**6}
LARGE = {"count": 3, "min": 300_000, "max": 4_000_000}


def heat(pid, start):
    """Takes a traced process over the budget. Gives a function that lists its large sites."""
    entry_points = breakpoint_addresses(pid)

    def large_sites():
        return breakpoint_addresses(pid) - entry_points

    start()
    wait_until(large_sites, "the sites of large requests")
    return large_sites


def heat_native(target):
    return heat(target.pid, lambda: target.start(target.thread(), **HOT))


@pytest.mark.parametrize("build", ["glibc", "glibc-static", "glibc-endbr64", "musl", "tcmalloc",
                                   "tcmalloc-newer", "jemalloc", "jemalloc-static", "mimalloc"])
def test_each_entry_point_counts_once_and_has_its_callers_stack(build):
    target = Native.launch(build)
    entries = [entry for entry in target.ask("entries") if "str" not in entry]
    if heap_name(build) == "jemalloc":
        # It resizes a block far from where it was asked to.
        entries = set(entries) - {"realloc", "reallocarray", "rallocx"}
    workers = {entry: target.thread() for entry in entries}
    run = Profiling("-p", target.pid)
    heat_native(target)
    tallies = {entry: target.run(tid, entry=entry, **LARGE) for entry, tid in workers.items()}
    profile = run.profile()

    for entry, tid in workers.items():
        samples = profile.where(tid=tid)
        assert samples.bytes == pytest.approx(tallies[entry]["bytes"], rel=0.01), entry
        assert samples.within(NO_STACK).bytes < 0.01 * samples.bytes, entry
        assert samples.largest().functions[0] == "call", entry


@pytest.mark.parametrize("build", ["glibc", "musl"])
def test_a_growing_block(build):
    target = Process(workload(f"profile/{build}"))
    target.expect("ready")
    run = Profiling("-p", target.pid)
    heat(target.pid, lambda: target.ask("interleaved 50"))
    requested = int(target.ask("grow 1"))

    assert run.profile().within("growing_site").bytes == pytest.approx(requested, rel=0.01)


def test_windows_do_not_count_them_again():
    """Half of the bytes are in large requests, which are frequent enough for windows to see."""
    target = Native.launch()
    small, large = target.thread(), target.thread()
    stat = Stat("--budget", "20", "-p", target.pid)
    heat(target.pid, lambda: target.run(small, entry="malloc", count=200_000, min=16, max=16))
    target.start(small, **HOT | {"rate": 400_000})
    tally = target.run(large, **HOT | {"rate": 5000, "min": 20_000, "max": 90_000, "ms": 1500})
    thread = stat.report().threads(target.pid, "glibc")[large]

    assert thread["accuracy"] == "estimated"
    assert thread["bytes"] == pytest.approx(tally["bytes"], rel=0.01)
    assert thread["calls"] == pytest.approx(tally["calls"], rel=0.25)


def test_a_flood_leaves_the_sites_of_larger_requests():
    target = Native.launch()
    tid = target.thread()
    stat = Stat("-p", target.pid)
    large_sites = heat_native(target)
    first = large_sites()
    target.start(target.thread(), entry="malloc", min=20_000, max=20_000, ms=10**6)
    wait_until(lambda: large_sites() - first and first - large_sites(), "the next level")
    tally = target.run(tid, entry="malloc", count=20, min=100 << 20, max=200 << 20)

    assert stat.report().threads(target.pid, "glibc")[tid]["bytes"] == \
        pytest.approx(tally["bytes"], rel=0.05)


def test_a_child_does_not_keep_them():
    target = Native.launch()
    Stat("-p", target.pid)
    large_sites = heat_native(target)
    inherited = large_sites()
    child = target.fork()

    wait_until(lambda: not inherited & breakpoint_addresses(child), "the child to be cleared")
    wait_until(large_sites, "the parent to have them again")


def test_they_go_at_ctrl_z():
    target = Native.launch()
    stat = Stat("-p", target.pid)
    heat_native(target)
    stat.signal(signal.SIGTSTP)

    wait_until(lambda: not breakpoints(target.pid), "the probes to go")
