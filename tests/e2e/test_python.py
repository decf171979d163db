"""CPython, against gc.callbacks."""

import pytest

from languages import (UNDISTURBED, Comparison, Workload, check_only_malloc_has_bytes,
                       check_undisturbed, pauses_by_kind, python, versions)

# The system's has USDT probes, and its bare copy neither those nor symbols.
VERSIONS = versions("python", "python", "python-bare", "python3.14.0", "python3.15")


@pytest.mark.parametrize("version", VERSIONS)
def test_pauses_agree_by_generation(version):
    target = Workload(*UNDISTURBED, *python(version))
    run = Comparison(target, lambda: target.do("run", 500_000))
    collector = run.report.collector(target.pid, "cpython")

    assert run.least["pauses"] > 10 and run.least["gen2"] > 0
    for generation in ["gen0", "gen1", "gen2"]:
        run.check(generation, pauses_by_kind(collector).get(generation, 0))
    run.check("pauses", collector["pauses"])
    run.check("pause_ns", collector["pause_ns"], tolerance=0.03)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_collection_that_is_turned_down_is_no_pause(version):
    target = Workload(*python(version))
    run = Comparison(target, lambda: target.do("reenter"))

    assert run.report.collector(target.pid, "cpython")["pauses"] == run.least["pauses"] == 1


@pytest.mark.parametrize("version", ["python", "python3.15"])
def test_output_and_status_are_unchanged_and_only_malloc_has_bytes(version):
    report = check_undisturbed(python(version), "cpython")
    check_only_malloc_has_bytes(report, "cpython", "CPython keeps no total")
