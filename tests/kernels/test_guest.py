"""What only a machine of the tests' own can show: kernel threads, and tracing everything."""

import jvm
from harness import Stat, run_heaptop, wait_until
from native import Native, counts
from probes import breakpoint_addresses
from test_refusals import assert_refused

KTHREADD = 2


def test_kernel_thread_is_refused():
    assert_refused(run_heaptop("stat", "-p", KTHREADD), "kernel thread", "user|process")


def test_check_says_how_probes_attach():
    result = run_heaptop("check")
    assert result.returncode == 0, result.stderr
    assert "uprobe_multi" in result.stdout
    assert "refused" not in result.stdout and "BPF programs of profiles" in result.stdout


def test_thread_under_the_budget_is_exact():
    """An emulated trap is so slow that a thread's savings last for only some hundred calls."""
    target = Native.launch()
    tid = target.thread()
    stat = Stat("-p", target.pid)
    tally = target.run(tid, entry="mixed", count=30, min=1, max=3000)
    report = stat.report()

    assert report.heap(target.pid, "glibc")["accuracy"] == "exact"
    assert counts(report.threads(target.pid, "glibc")[tid]) == counts(tally)


def test_budget_holds_with_or_without_windows():
    """Without uprobe_multi there may be no window, and so no estimate."""
    target = Native.launch("musl-static")
    tid = target.thread()
    stat = Stat("-p", target.pid)
    entry_points = breakpoint_addresses(target.pid)
    assert entry_points
    target.start(tid)
    wait_until(lambda: not entry_points & breakpoint_addresses(target.pid), "the probes to go")
    tally = target.stop(tid)
    heap = stat.report().heap(target.pid, "musl")

    assert heap["accuracy"] in ("estimated", "lower_bound")
    assert heap["accuracy"] == "estimated" or 0 < heap["bytes"] <= tally["bytes"]


def test_whole_machine():
    before, java = Native.launch("jemalloc"), jvm.Jvm.launch("system", "Serial", "-Xint")
    worker = java.ask("thread", "worker")
    start = java.ask("bytes", worker)
    stat = Stat()
    tallies = before.ask("threads", n=20, count=1000, min=64)
    allocated = java.allocate(worker, 2_000_000) - start
    java.ask("gc")
    after = Native.launch("jemalloc")
    report = stat.report()

    threads = report.threads(before.pid, "jemalloc")
    assert [threads[tally["tid"]]["bytes"] for tally in tallies] == [t["bytes"] for t in tallies]
    assert report.threads(java.pid, "hotspot")[worker]["bytes"] == allocated
    assert report.collector(java.pid, "hotspot")["pauses"] == 1
    assert report.process(after.pid)["comm"] == "jemalloc"
    assert KTHREADD not in [process["pid"] for process in report["processes"]]
