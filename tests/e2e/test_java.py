"""HotSpot's bytes against getThreadAllocatedBytes, and its pauses against its own log."""

import math
import signal
import time

import pytest

import jvm
from harness import Heaptop, Stat
from jvm import Jvm

OLD = ["Serial", "Parallel", "G1"]
ALL = OLD + ["Z", "Shenandoah"]
JVMS = [(jdk, collector)
        for jdk, collectors in [(8, OLD), (11, OLD), ("system", ALL), (21, ALL), (25, ALL)]
        for collector in collectors]
WITHOUT_SYMBOLS = [("stripped", "G1"), ("bare", "G1")]
MB = 1_000_000
SLOW_LOOP_FLAGS = ["-XX:-UseCountedLoopSafepoints", "-XX:-TieredCompilation", "-Xbatch"]


class LoggedJvm(Jvm):
    """A JVM that has no safepoint between its start and the test's first command."""

    @classmethod
    def start(cls, folder, jdk, collector, *flags):
        log = folder / "safepoints.log"
        target = cls.launch(jdk, collector, *jvm.log_flags(jdk, log), *flags)
        target.log, target.earlier = log, len(jvm.read_log(log))
        return target

    def exit(self):
        """Returns the safepoints since the start."""
        self.process.finish()
        return jvm.read_log(self.log)[self.earlier:]


def total(safepoints):
    return sum(safepoint.ns for safepoint in safepoints)


def assert_pauses(collector, safepoints):
    collections = [safepoint for safepoint in safepoints if safepoint.gc]
    assert collector["accuracy"] == "exact"
    assert collector["pauses"] == len(collections) > 0
    assert collector["other_pauses"] == len(safepoints) - len(collections)
    assert collector["pause_ns"] == pytest.approx(total(collections), rel=0.01)
    assert collector["max_ns"] == pytest.approx(max(s.ns for s in collections), rel=0.01)
    assert sum(kind["pauses"] for kind in collector["kinds"]) == collector["pauses"]
    assert sum(kind["pause_ns"] for kind in collector["kinds"]) == collector["pause_ns"]


@pytest.mark.parametrize("jdk, collector", JVMS + WITHOUT_SYMBOLS)
def test_bytes_of_parked_and_exited_threads(jdk, collector):
    target = Jvm.launch(jdk, collector)
    idle, parked, ending = [target.ask("thread", name) for name in ("idle", "parked", "ending")]
    before = {tid: target.allocate(tid, 3 * MB) for tid in (idle, parked, ending)}
    # The first Thread.exit() loads classes, which allocates after the thread's last reading.
    target.ask("threads", 1, 1)
    stat = Stat("-p", target.pid)
    late = target.ask("thread", "late")
    for tid in (parked, ending, late):
        target.allocate(tid, 60 * MB)
        target.ask("gc")
    expected = {tid: target.allocate(tid, 1 * MB) - before.get(tid, 0)
                for tid in (parked, ending, late)}
    target.ask("exit", ending)
    expected |= dict(target.ask("threads", 20, 100_000)) | {idle: 0}
    report = stat.report()

    threads = report.threads(target.pid, "hotspot")
    assert {tid: threads.get(tid, {"bytes": 0})["bytes"] for tid in expected} == expected
    heap = report.heap(target.pid, "hotspot")
    assert (heap["source"], heap["basis"], heap["accuracy"]) == ("counter", "allocated", "exact"), \
        [thread for thread in heap["threads"] if thread["accuracy"] != "exact"]
    assert heap["calls"] is None
    assert threads[parked]["name"] == "parked"


@pytest.mark.parametrize("jdk, collector", [(8, "Parallel"), ("system", "G1"), (25, "Z")])
def test_bytes_never_fall_or_spike_while_threads_run(jdk, collector):
    """Totals cannot fall, so one reading that is too high would stay above the final count."""
    target = Jvm.launch(jdk, collector, "-XX:-ResizeTLAB", "-XX:TLABSize=16k")
    workers = [target.ask("thread", "busy") for _ in range(2)]
    before = {tid: target.ask("bytes", tid) for tid in workers}
    top = Heaptop("top", "--format", "json", "-i", "10ms", "-p", target.pid)
    readings = {tid: [] for tid in workers}

    def read(report):
        threads = report.threads(target.pid, "hotspot")
        for tid in workers:
            readings[tid].append(threads.get(tid, {"bytes": 0})["bytes"])
        return readings

    for tid in workers:
        target.ask("start", tid, 10**15)
    top.report_when(lambda report: all(len(set(seen)) > 100 for seen in read(report).values()))
    final = {tid: target.ask("stop", tid) - before[tid] for tid in workers}
    top.report_when(lambda report: all(read(report)[tid][-1] >= final[tid] for tid in workers))

    for tid, seen in readings.items():
        assert seen == sorted(seen)
        assert seen[-1] == final[tid]


def collect_in_every_way(target):
    target.ask("retain", 10 * MB)
    target.allocate(target.ask("thread", "busy"), 400 * MB)
    target.ask("gc")
    target.ask("dump")


@pytest.mark.parametrize("jdk, collector", JVMS)
def test_pauses_equal_the_log(jdk, collector, tmp_path):
    target = LoggedJvm.start(tmp_path, jdk, collector)
    stat = Stat("-p", target.pid)
    collect_in_every_way(target)
    safepoints = target.exit()
    seen = stat.report_at_exit().collector(target.pid, "hotspot")

    assert_pauses(seen, safepoints)
    assert seen["other_pauses"] > 0
    # Before JDK 13 the log and the probes read the clock apart, which can move one short pause.
    if jdk not in (8, 11):
        lengths = sorted(safepoint.ns for safepoint in safepoints if safepoint.gc)
        for quantile, key in [(0.5, "p50_ns"), (0.99, "p99_ns")]:
            expected = lengths[math.ceil(quantile * len(lengths)) - 1]
            assert seen[key] == pytest.approx(expected, rel=0.05)
    if collector in OLD:
        assert {"young", "full"} <= {kind["name"] for kind in seen["kinds"]}


@pytest.mark.parametrize("jdk, collector", WITHOUT_SYMBOLS)
def test_pauses_without_symbols(jdk, collector, tmp_path):
    target = LoggedJvm.start(tmp_path, jdk, collector)
    stat = Stat("-p", target.pid)
    collect_in_every_way(target)
    safepoints = target.exit()

    assert_pauses(stat.report_at_exit().collector(target.pid, "hotspot"), safepoints)


@pytest.mark.parametrize("jdk", [8, "system", 25])
def test_pause_includes_the_wait_for_a_slow_loop(jdk, tmp_path):
    target = LoggedJvm.start(tmp_path, jdk, "Serial", *SLOW_LOOP_FLAGS)
    stat = Stat("-p", target.pid)
    target.ask("slow", 300_000_000)
    safepoints = target.exit()
    seen = stat.report_at_exit().collector(target.pid, "hotspot")

    stopping_ns = sum(safepoint.stopping_ns for safepoint in safepoints if safepoint.gc)
    assert stopping_ns > total(safepoints) / 2, "the loop was not slow to stop"
    assert_pauses(seen, safepoints)
    assert seen["stopping_ns"] == pytest.approx(stopping_ns, rel=0.01)


def test_pause_too_long_for_32_bits_is_visible_while_it_lasts(tmp_path):
    target = LoggedJvm.start(tmp_path, "system", "Serial", *SLOW_LOOP_FLAGS)
    stat = Stat("-p", target.pid)
    top = Heaptop("top", "--format", "json", "-i", "20ms", "-p", target.pid)

    def paused_ns(report):
        return report.collector(target.pid)["current_pause_ns"]

    target.process.send("slow 1000000000")
    top.report_when(lambda report: paused_ns(report) > 50_000_000)
    target.process.signal(signal.SIGSTOP)
    stopped = time.monotonic()
    during = top.report_when(lambda report: paused_ns(report) > 4_400_000_000)
    assert time.monotonic() - stopped > 3
    assert during.collector(target.pid)["pauses"] == 0
    target.process.signal(signal.SIGCONT)
    target.process.read()
    after = top.report_when(lambda report: report.collector(target.pid)["pauses"] == 1)
    assert paused_ns(after) == 0
    safepoints = target.exit()

    seen = stat.report_at_exit().collector(target.pid, "hotspot")
    assert seen["max_ns"] > 4_400_000_000
    assert_pauses(seen, safepoints)


@pytest.mark.parametrize("jdk, collector", [("system", "G1"), (25, "Z")])
def test_lines_of_pauses_add_up_to_the_total_of_stat(jdk, collector, tmp_path):
    target = LoggedJvm.start(tmp_path, jdk, collector)
    stat = Stat("-p", target.pid)
    pauses = Heaptop("pauses", "--format", "json", "-p", target.pid)
    collect_in_every_way(target)
    target.exit()
    seen = stat.report_at_exit().collector(target.pid, "hotspot")
    lines = pauses.json_lines()

    assert {(line["pid"], line["runtime"]) for line in lines} == {(target.pid, "hotspot")}
    for gc, count, time_ns in [(True, "pauses", "pause_ns"),
                               (False, "other_pauses", "other_pause_ns")]:
        lengths = [line["pause_ns"] for line in lines if line["gc"] == gc]
        assert (len(lengths), sum(lengths)) == (seen[count], seen[time_ns])
        assert lengths
