"""Ruby, against GC.stat and GC.total_time."""

import time

import pytest

from harness import Stat, workload
from languages import (UNDISTURBED, Comparison, Workload, check_only_malloc_has_bytes,
                       check_undisturbed, pauses_by_kind, ruby, versions)

# The system's is stripped and has USDT probes; the others have symbols and none.
pytestmark = pytest.mark.parametrize("version", versions("ruby", "ruby", "ruby3.4", "ruby4.0"))


def check_counts(run, collector):
    assert run.least["minor"] > 5 and run.least["major"] > 0
    kinds = pauses_by_kind(collector)
    assert set(kinds) == {"minor", "major", "step"}
    run.check("minor", kinds["minor"])
    run.check("major", kinds["major"])


def run_in_bursts(target):
    """Ruby's clock is CPU time, and Linux stalls a real-time thread that runs for a second."""
    for _ in range(3):
        time.sleep(0.1)
        target.do("run", 400_000)


def test_pauses_agree(version):
    target = Workload(*UNDISTURBED, *ruby(version))
    run = Comparison(target, lambda: run_in_bursts(target))
    collector = run.report.collector(target.pid, "ruby")

    check_counts(run, collector)
    run.check("pause_ns", collector["pause_ns"], tolerance=0.1)


def test_pauses_are_seen_with_rubys_own_clock_off(version):
    target = Workload(*ruby(version))
    target.do("measure", 0)
    run = Comparison(target, lambda: target.do("run", 1_000_000))

    assert run.most["pause_ns"] == 0
    check_counts(run, run.report.collector(target.pid, "ruby"))


def test_pauses_of_a_loaded_collector_are_unknown(version):
    target = Workload(*ruby(version), env={"LD_PRELOAD": workload("librubygc.so")})
    report = Stat("-p", target.pid).report()
    collector = report.collector(target.pid, "ruby")

    assert (collector["accuracy"], collector["pauses"]) == ("unknown", None)
    assert any("RUBY_GC_LIBRARY" in note for note in report.process()["notes"])


def test_output_and_status_are_unchanged_and_only_malloc_has_bytes(version):
    report = check_undisturbed(ruby(version), "ruby")
    check_only_malloc_has_bytes(report, "ruby", "Ruby keeps no total")
