"""Probes on native allocators count what the workload tallies, to the byte and the call."""

import pytest

import native
from harness import Heaptop, Stat, runtime
from native import Native, counts, heap_name, reported_counts

EXACT = ["--exact", "--no-preload"]
ALLOCATORS = ["glibc", "musl", "jemalloc", "tcmalloc", "mimalloc"]


def assert_exact(report, pid, name, tallies):
    """The tallied threads are right in this heap, and no other heap counts them again."""
    heap = report.heap(pid, name)
    assert (heap["source"], heap["basis"], heap["accuracy"]) == ("probe", "requested", "exact"), \
        (heap.get("reason"), report.process(pid)["notes"])
    assert reported_counts(report.threads(pid, name), tallies) == [counts(t) for t in tallies]
    assert heap["bytes"] == sum(thread["bytes"] for thread in heap["threads"])
    assert heap["calls"] == sum(thread["calls"] for thread in heap["threads"])
    for other in report.process(pid)["heaps"]:
        if other["name"] != name:
            assert set(reported_counts(report.threads(pid, other["name"]), tallies)) == {(0, 0)}
    assert not any(report["lost"].values())


@pytest.mark.parametrize("build", native.BUILDS)
def test_every_entry_point(build):
    target = Native.launch(build)
    entries = target.ask("entries")
    if build != "jemalloc-prefixed":
        entries.append("direct")
    workers = {entry: target.thread() for entry in entries}
    stat = Stat(*EXACT, "-p", target.pid)
    tallies = {entry: target.run(tid, entry=entry, count=60, max=3000, seed=tid)
               for entry, tid in workers.items()}
    report = stat.report()

    seen = reported_counts(report.threads(target.pid, heap_name(build)), tallies.values())
    assert dict(zip(entries, seen)) == {entry: counts(tally) for entry, tally in tallies.items()}
    assert_exact(report, target.pid, heap_name(build), tallies.values())
    target.process.finish()


@pytest.mark.parametrize("build", native.BUILDS)
def test_random_calls_in_threads_at_once(build):
    """Sizes from 0 to where allocators take their slow paths, in old, new and ending threads."""
    target = Native.launch(build)
    old, idle = [target.thread() for _ in range(2)], target.thread("idle")
    target.run(idle, count=100)
    stat = Stat(*EXACT, "-p", target.pid)
    workers = old + [target.thread() for _ in range(2)]
    for seed, (tid, largest) in enumerate(zip(workers, [40, 5000, 300_000, 9_000_000])):
        target.start(tid, entry="mixed", count=1000, min=0, max=largest, seed=seed)
    tallies = [target.wait(tid) for tid in workers]
    target.exit(workers[0])
    target.exit(workers[-1])

    nothing = {"tid": idle, "bytes": 0, "calls": 0}
    assert_exact(stat.report(), target.pid, heap_name(build), tallies + [nothing])


@pytest.mark.parametrize("build", ["glibc", "musl-static", "jemalloc", "tcmalloc-bundled"])
def test_command_is_counted_from_its_start(build):
    stat = Stat(*EXACT, "--", *native.command(build))
    target = Native(stat)
    tallies = target.ask("threads", n=4, entry="mixed", count=300, max=9000)
    report = stat.report_at_exit()

    assert_exact(report, target.pid, heap_name(build), tallies)
    assert report.process(target.pid)["exited"]


@pytest.mark.parametrize("newer", [False, True], ids=["debian", "newer"])
def test_allocator_beside_the_c_library(newer):
    """glibc comes first, so mimalloc is reached only by its own names."""
    library = runtime("allocators", "lib/libmimalloc.so") if newer else ""
    target = Native.launch("mimalloc", env={"LD_PRELOAD": f"libc.so.6 {library}"})
    own = [entry for entry in target.ask("entries") if entry.startswith("mi_")]
    stat = Stat(*EXACT, "-p", target.pid)
    theirs = [target.run(target.thread(), entry=entry, count=60, max=300_000) for entry in own]
    standard = target.run(target.thread(), entry="direct", count=60, max=3000)
    report = stat.report()

    assert own
    assert_exact(report, target.pid, "mimalloc", theirs)
    assert_exact(report, target.pid, "glibc", [standard])


def test_26_gb_through_one_thread():
    target = Native.launch()
    tid = target.thread("big")
    stat = Stat(*EXACT, "-p", target.pid)
    tally = target.run(tid, count=26_000, min=1_000_000)
    report = stat.report()

    assert tally["bytes"] == 26_000_000_000
    assert_exact(report, target.pid, "glibc", [tally])
    assert report.threads(target.pid, "glibc")[tid]["name"] == "big"


@pytest.mark.parametrize("build", ALLOCATORS)
def test_1000_short_lived_threads(build):
    target = Native.launch(build)
    stat = Stat(*EXACT, "-p", target.pid)
    tallies = target.ask("threads", n=1000, entry="mixed", count=10, max=2000)

    assert len(tallies) == 1000
    assert_exact(stat.report(), target.pid, build, tallies)


@pytest.mark.parametrize("build", ALLOCATORS)
def test_impossible_requests_add_no_bytes(build):
    target = Native.launch(build)
    tid = target.thread()
    stat = Stat(*EXACT, "-p", target.pid)
    failed = target.run(tid, entry="impossible", count=10)
    served = target.run(tid, count=7, min=1234)

    both = {"tid": tid, "bytes": 7 * 1234, "calls": failed["calls"] + served["calls"]}
    assert_exact(stat.report(), target.pid, build, [both])


@pytest.mark.parametrize("build", ["glibc", "musl-static", "jemalloc"])
def test_children_of_a_command_lose_nothing(build):
    stat = Stat(*EXACT, "--", *native.command(build))
    tallies = Native(stat).ask("forks", n=30, entry="mixed", count=50, max=2000)
    report = stat.report_at_exit()

    for tally in tallies:
        assert_exact(report, tally["tid"], heap_name(build), [tally])


def test_prefork_workers_from_before_and_after():
    server = Native.launch()
    workers = [server.fork() for _ in range(3)]
    top = Heaptop("top", "--format", "json", "-i", "50ms", *EXACT, "-p", server.pid)
    workers += [server.fork() for _ in range(3)]

    def heaps(report):
        found = {process["pid"]: process["heaps"] for process in report["processes"]}
        return [heap for pid in workers for heap in found.get(pid, [])]

    top.report_when(lambda report: len(heaps(report)) == len(workers))
    tallies = [server.run(pid, entry="mixed", count=500, max=2000, seed=pid) for pid in workers]
    report = top.report_when(lambda report: heaps(report)[-1]["calls"] == tallies[-1]["calls"])
    assert [counts(heap) for heap in heaps(report)] == [counts(tally) for tally in tallies]
    assert {heap["accuracy"] for heap in heaps(report)[:3]} == {"exact"}


def test_child_that_runs_before_it_is_armed_is_never_called_exact():
    """A process that heaptop did not start is never held, so its child gets a head start."""
    server = Native.launch()
    stat = Stat(*EXACT, "-p", server.pid)
    tallies = [tally for count in (10, 20_000) for tally in server.ask("forks", n=10, count=count)]
    report = stat.report()

    for tally in tallies:
        heap = report.heap(tally["tid"], "glibc")
        if heap["accuracy"] == "exact":
            assert counts(heap) == counts(tally)
        elif heap["accuracy"] == "lower_bound":
            assert heap["bytes"] <= tally["bytes"]
        else:
            assert (heap["accuracy"], heap["bytes"]) == ("unknown", None)
