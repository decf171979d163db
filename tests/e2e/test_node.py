"""Node.js, against perf_hooks, v8.GCProfiler and --trace-gc."""

import os
import re

import pytest

from harness import Process, Stat, runtime
from languages import (UNDISTURBED, Comparison, Workload, check_undisturbed, node, pauses_by_kind,
                       versions)

pytestmark = pytest.mark.parametrize("version", versions("node", "node20", "node26"))


def test_pauses_agree_with_perf_hooks(version):
    target = Workload(*UNDISTURBED, *node(version))
    run = Comparison(target, lambda: target.do("run", 10_000_000))
    collector = run.report.collector(target.pid, "v8", tid=target.pid)

    assert run.least["minor"] > 10 and run.least["major"] > 0
    for kind, pauses in pauses_by_kind(collector).items():
        run.check(kind, pauses)
    run.check("pauses", collector["pauses"])
    run.check("pause_ns", collector["pause_ns"], tolerance=0.03)


def check_isolate(report, pid, own):
    counted = report.threads(pid, "v8")[own["tid"]]["bytes"]
    print(f"bytes: {counted}, against the runtime's {own['bytes']}")
    assert own["bytes"] > 500e6
    assert counted == pytest.approx(own["bytes"], rel=0.01)


def test_bytes_agree_with_the_profiler(version):
    target = Workload(*node(version))
    stat = Stat("-p", target.pid)
    own = target.do("profile", 10_000_000)
    report = stat.report()

    check_isolate(report, target.pid, own)
    assert report.heap(target.pid, "v8", "collection")["accuracy"] == "lower_bound"


def test_each_worker_has_its_own_bytes_and_pauses(version):
    target = Workload(*node(version))
    stat = Stat("-p", target.pid)
    workers = target.do("workers", 10_000_000)
    report = stat.report()

    # heaptop also sees a worker's start, before its profiler runs: 8 MB and a few collections.
    for own in workers:
        check_isolate(report, target.pid, own)
        assert 0 <= report.collector(target.pid, "v8", own["tid"])["pauses"] - own["pauses"] <= 3


def test_output_and_status_are_unchanged(version):
    check_undisturbed(node(version), "v8")


def test_npm_against_the_collectors_log(version, tmp_path):
    npm = os.path.realpath(runtime(version, "bin/npm"))
    command = [runtime(version, "bin/node"), "--trace-gc", npm, "ls", "--global", "--all",
               "--offline", "--no-update-notifier"]
    options = {"env": {"HOME": tmp_path}, "cwd": tmp_path}
    is_log = re.compile(r"\[\d+:0x[^]]*\] +\d+ ms: .*?(Scavenge|Mark-Compact)").search

    untraced = Process(*command, **options).finish()
    stat = Stat("--", *command, **options)
    traced = stat.finish()
    collector = stat.report().collector(None, "v8")

    logged = [found[1] for found in map(is_log, traced) if found]
    assert len(logged) > 3
    assert collector["pauses"] == len(logged)
    assert pauses_by_kind(collector)["minor"] == logged.count("Scavenge")
    assert [line for line in traced if not is_log(line)] == \
        [line for line in untraced if not is_log(line)]
