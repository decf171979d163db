"""When things go wrong the target is unharmed, and totals are right or the loss is shown."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

import native
from harness import HEAPTOP, Heaptop, Missing, Process, Report, Stat, run_heaptop, wait_until
from harness import workload
from native import Native, counts, reported_counts
from probes import breakpoints

JOB = {"entry": "mixed", "count": 500, "max": 3000}


def assert_counted(report, target, tally, heap="glibc"):
    assert counts(report.threads(target.pid, heap)[tally["tid"]]) == counts(tally)
    assert report.heap(target.pid, heap)["accuracy"] == "exact"


def test_full_table_of_exited_threads():
    target = Native.launch()
    stat = Stat("--exact", "-p", target.pid)
    stat.signal(signal.SIGSTOP)
    tallies = target.ask("threads", n=66_000, count=1)
    stat.signal(signal.SIGCONT)
    report = stat.report()

    heap = report.heap(target.pid, "glibc")
    seen = sum(thread["name"] == "worker" for thread in heap["threads"])
    assert seen < len(tallies), "the table did not fill"
    assert report["lost"]["threads"] == len(tallies) - seen
    assert heap["accuracy"] == "lower_bound"
    target.process.finish()


def test_full_ring_of_pauses_changes_no_total():
    collections = 100_000
    target = Process(sys.executable, "-uc", "import gc; gc.disable(); print('ready'); input()\n"
                     f"for _ in range({collections}): gc.collect(0)\nprint('done'); input()")
    target.expect("ready")
    stat = Stat("--budget", 0, "-p", target.pid)
    pauses = Heaptop("pauses", "--format", "json", "-p", target.pid)
    for tracer in (stat, pauses):
        tracer.signal(signal.SIGSTOP)
    assert target.ask("go") == "done"
    for tracer in (stat, pauses):
        tracer.signal(signal.SIGCONT)

    assert stat.report().collector(target.pid)["pauses"] == collections
    missing = collections - len(pauses.json_lines())
    assert missing > 0, "the ring did not fill"
    assert any(str(missing) in line.replace(",", "") for line in pauses.stderr.complete())


@pytest.mark.parametrize("forks, stopped", [(2000, False), (34_000, True)],
                         ids=["storm", "more-than-the-table-holds"])
def test_forks(forks, stopped):
    target = Native.launch("musl-static")
    tid = target.thread()
    stat = Stat("--exact", "-p", target.pid)
    if stopped:
        stat.signal(signal.SIGSTOP)
    children = target.ask("forks", n=forks, count=2)
    stat.signal(signal.SIGCONT)
    tally = target.run(tid, **JOB)
    report = stat.report()

    assert_counted(report, target, tally, "musl")
    assert len(report["processes"]) - 1 + report["lost"]["processes"] == forks
    assert (report["lost"]["processes"] > 0) == stopped
    for process in report["processes"]:
        [heap] = process["heaps"]
        if process["pid"] != target.pid and heap["accuracy"] == "exact":
            assert counts(heap) == counts(children[0])
    target.process.finish()


def test_low_descriptor_limit(tmp_path):
    """At each limit heaptop refuses and says why, is right, or says that it could not see."""
    target = Native.launch()
    tid = target.thread()
    path, outcomes = tmp_path / "report.json", set()
    for limit in [*range(5, 100, 3), 300]:
        heaptop = Process("prlimit", f"--nofile={limit}", HEAPTOP, "stat", "--exact", "--format",
                          "json", "-o", path, "-p", target.pid)
        while (line := heaptop.stderr.next()) and not line.startswith("heaptop: tracing"):
            pass
        tally = target.run(tid, **JOB)
        if line:
            heaptop.signal(signal.SIGINT)
        status = heaptop.wait()
        said = "\n".join(heaptop.stderr.complete())
        assert status in (0, 1), heaptop.describe()
        if status == 0:
            report = Report(json.loads(path.read_text()))
            said += json.dumps(report.process(target.pid)["notes"])
            if [heap["accuracy"] for heap in report.process(target.pid)["heaps"]] == ["exact"]:
                assert_counted(report, target, tally)
                outcomes.add("right")
                continue
        assert re.search("open files|descriptor", said), f"at a limit of {limit}: {said}"
        outcomes.add("explained")
    assert outcomes == {"right", "explained"}
    assert breakpoints(target.pid) == 0


def test_closed_pipe_ends_the_run():
    target = Native.launch()
    reader, writer = os.pipe()
    top = Heaptop("top", "-i", "20ms", "--exact", "-p", target.pid, stdout=writer)
    os.close(writer)
    assert breakpoints(target.pid) > 0
    os.close(reader)

    assert top.wait() in (0, 1, -signal.SIGPIPE)
    wait_until(lambda: breakpoints(target.pid) == 0, "the probes to go")
    target.process.finish()


def test_full_disk_keeps_the_old_report(tmp_path):
    target = Native.launch()
    Process("mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", tmp_path).finish()
    try:
        path = tmp_path / "report"
        path.write_text("the old report")
        result = run_heaptop("stat", "-d", "50ms", "-o", path, "-p", target.pid)
        assert (path.read_text(), list(tmp_path.iterdir())) == ("the old report", [path])
    finally:
        Process("umount", tmp_path).finish()

    assert result.returncode == 1
    assert re.search(f"{path}.*No space left", result.stderr)


@pytest.fixture
def freezer():
    hierarchies = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
    if not hierarchies:
        raise Missing("no cgroup v2 hierarchy is mounted")
    group = Path(hierarchies[0], f"heaptop-test-{os.urandom(4).hex()}")
    group.mkdir()
    yield group
    (group / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text(), "an empty cgroup")
    group.rmdir()


@pytest.mark.parametrize("how", ["stopped", "frozen"])
def test_target_that_does_not_run(how, freezer):
    target = Native.launch()
    tid = target.thread()
    (freezer / "cgroup.procs").write_text(str(target.pid))

    def halt(halted):
        if how == "frozen":
            (freezer / "cgroup.freeze").write_text(str(int(halted)))
            events = freezer / "cgroup.events"
            wait_until(lambda: f"frozen {int(halted)}" in events.read_text(), "the freezer")
        else:
            target.process.signal(signal.SIGSTOP if halted else signal.SIGCONT)
            os.waitpid(target.pid, os.WUNTRACED if halted else os.WCONTINUED)

    halt(True)
    stat = Stat("--exact", "-p", target.pid)
    halt(False)
    tally = target.run(tid, **JOB)
    halt(True)
    assert_counted(stat.report(), target, tally)
    assert breakpoints(target.pid) == 0
    halt(False)
    target.process.finish()


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("build, options", [("glibc", ["--exact"]), ("jemalloc", [])])
def test_main_thread_that_has_exited(when, build, options):
    target = Native.launch(build)
    tid = target.thread()

    def leave():
        target.ask("leave")
        wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text(), "its exit")

    if when == "before":
        leave()
    stat = Stat(*options, "-p", target.pid)
    if when == "during":
        leave()
    tally = target.run(tid, count=1000, min=64)
    report = stat.report()

    assert report.threads(target.pid, build)[tid]["bytes"] == tally["bytes"]
    assert report.heap(target.pid, build)["accuracy"] == "exact"
    assert not report.process(target.pid)["exited"]
    target.process.finish()


@pytest.mark.parametrize("options", [["--exact", "--no-preload"], []], ids=["probes", "preload"])
def test_seccomp_filter(options):
    stat = Stat(*options, "--", *native.command("glibc"))
    target = Native(stat)
    target.ask("seccomp")
    tallies = target.ask("threads", n=2, **JOB)
    threads = stat.report_at_exit().threads(target.pid, "glibc")

    assert reported_counts(threads, tallies) == [counts(tally) for tally in tallies]


@pytest.mark.parametrize("library", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
@pytest.mark.parametrize("options", [["--exact", "--no-preload"], []], ids=["probes", "preload"])
def test_exceptions_through_operator_new(library, options):
    stat = Stat(*options, "--", workload("odd/exceptions"), env={"LD_PRELOAD": library})
    stat.expect("ready")

    assert stat.ask("throw") == "caught 100"
    # Some exception objects and buffers, and nothing of what was refused.
    heaps = stat.report_at_exit().process()["heaps"]
    assert 100 * 8 < sum(heap["bytes"] for heap in heaps) < 1_000_000


def test_attach_and_detach_under_load():
    """ATTACH_ROUNDS=1000 makes this the long run."""
    target = Native.launch()
    busy, counted = target.thread(), target.thread()
    target.start(busy, entry="mixed", max=3000)
    for round_number in range(int(os.environ.get("ATTACH_ROUNDS", 20))):
        stat = Stat("--exact", "-p", target.pid)
        tally = target.run(counted, seed=round_number, **JOB)
        if round_number % 5:
            assert_counted(stat.report(), target, tally)
        stat.kill()

    assert target.stop(busy)["calls"] > 0
    wait_until(lambda: breakpoints(target.pid) == 0, "the probes to go")
    target.process.finish()
