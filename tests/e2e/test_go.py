"""Go, against runtime.MemStats and runtime/metrics."""

import re
import urllib.request

import pytest

from harness import Process, Stat, runtime, tool, wait_until
from languages import Comparison, Workload, check_undisturbed, go, pauses_by_kind, versions

RELEASES = versions("go", "go", "go1.21", "go1.26")
ENDS = ["go", "go1.26"]
BUILDS = [(release, "stripped") for release in RELEASES] + [
    (release, kind) for release in ENDS for kind in ["pie", "cgo"]] + [("go1.26", "host")]


@pytest.mark.parametrize("release, kind", BUILDS)
def test_pauses_and_bytes_are_the_runtimes_own(release, kind):
    target = Workload(*go(release, kind))
    run = Comparison(target, lambda: target.do("run", 3_000_000))
    collector = run.report.collector(target.pid, "go")
    heap = run.report.heap(target.pid, "go", "counter")

    assert run.least["cycles"] > 20
    run.check("pauses", collector["pauses"])
    run.check("pause_ns", collector["pause_ns"])
    run.check("cycles", pauses_by_kind(collector)["sweep termination"])
    run.check("bytes", heap["bytes"])
    assert heap["accuracy"] == collector["accuracy"] == "exact"
    assert not [note for note in run.report.process(target.pid)["notes"] if "Go" in note]
    assert collector["other_pauses"] == 2  # the workload's calls of ReadMemStats


@pytest.mark.parametrize("options", [[], ["--exact"]])
@pytest.mark.parametrize("release", ENDS)
def test_bytes_equal_total_alloc_after_a_flush(release, options):
    target = Workload(*go(release))
    before = target.do("flush")
    stat = Stat(*options, "-p", target.pid)
    target.do("run", 1_000_000)
    after = target.do("flush")

    assert stat.report().heap(target.pid, "go")["bytes"] == after - before > 64_000_000


@pytest.mark.parametrize("release", ENDS)
def test_exact_tells_threads_apart(release):
    target = Workload(*go(release))
    run = Comparison(target, lambda: target.do("threads", 1_000_000), "--exact")
    threads = run.report.threads(target.pid, "go")

    run.check("bytes", run.report.heap(target.pid, "go", "probe")["bytes"])
    # A span counts for the thread that retires it, which for a few is one of the collector's.
    assert threads[run.result["small"]]["bytes"] == pytest.approx(64 * 1_000_000, rel=0.02)
    assert threads[run.result["large"]]["bytes"] == pytest.approx(100 << 20, rel=0.02)


def test_exact_on_a_profile_guided_build(tmp_path):
    """Go's compiler is one. Its memory profile ends with its own total, shortly before it exits."""
    functions = (f"func F{i}(x int) int {{ return x * {i} }}" for i in range(300))
    (tmp_path / "a.go").write_text("\n".join(["package a", *functions]))
    compiler = runtime("go1.26", "go/pkg/tool/linux_amd64/compile")
    stat = Stat("--exact", "--", compiler, "-p", "a", "-memprofile", "own", "a.go", cwd=tmp_path)
    seen = stat.report_at_exit().heap(None, "go", "probe")["bytes"]
    own = int(re.search(r"# TotalAlloc = (\d+)", (tmp_path / "own").read_text())[1])

    print(f"{seen} bytes, against the runtime's {own}")
    assert own <= seen <= own * 1.02


def test_a_child_that_shares_the_counter_until_exec_gets_no_bytes():
    target = Workload(*go("go"))
    target.do("run", 1_000_000)
    stat = Stat("-p", target.pid)
    assert target.do("spawn")
    children = [process for process in stat.report()["processes"] if process["pid"] != target.pid]

    assert [child["comm"] for child in children] == ["true"]
    assert not [heap for heap in children[0]["heaps"] if heap["name"] == "go" and heap["bytes"]]


@pytest.mark.parametrize("release", ENDS)
def test_output_and_status_are_unchanged(release):
    report = check_undisturbed(go(release), "go")
    assert report.heap(None, "go")["bytes"] == pytest.approx(64 * 300_000, rel=0.05)


@pytest.mark.parametrize("release", RELEASES)
def test_a_program_with_most_of_the_runtime_left_out(release):
    stat = Stat("--", *go(release, "minimal"), env={"GODEBUG": "gctrace=1", "GOMAXPROCS": 1})
    collector = stat.report_at_exit().collector(None, "go")
    logged = sum(line.startswith("gc ") for line in stat.stderr.complete())

    # The last cycle may be cut short by the exit.
    assert logged > 5 and pauses_by_kind(collector)["sweep termination"] - logged in [0, 1]


class Prometheus(Process):
    def __init__(self, folder):
        (folder / "empty.yml").touch()
        super().__init__(tool("prometheus"), "--config.file", folder / "empty.yml",
                         "--storage.tsdb.path", folder, "--web.listen-address", "127.0.0.1:0")
        log = wait_until(lambda: "ready to receive" in "".join(self.stderr.all)
                         and re.search(r"Listening on.*address=(\S+)", "\n".join(self.stderr.all)),
                         "Prometheus to start")
        self.address = log[1]

    def get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address}{path}") as response:
            return response.read()

    def totals(self):
        lines = self.get("/metrics").decode().splitlines()
        metrics = dict(line.rsplit(" ", 1) for line in lines if line.startswith("go_"))
        return {"cycles": int(metrics["go_gc_duration_seconds_count"]),
                "pause_ns": round(float(metrics["go_gc_duration_seconds_sum"]) * 1e9),
                "bytes": round(float(metrics["go_memstats_alloc_bytes_total"]))}

    def collect(self):
        """Leaves the next cycle far away, so that none is half done when the totals are read."""
        self.get("/debug/pprof/heap?gc=1")

    def work(self):
        for _ in range(400):
            self.get("/api/v1/query_range?query=vector(time())&start=0&end=10000&step=1")
        self.collect()


def test_prometheus_against_its_own_metrics(tmp_path):
    target = Prometheus(tmp_path)
    target.collect()
    run = Comparison(target, target.work)
    collector = run.report.collector(target.pid, "go")

    assert run.least["cycles"] > 5
    run.check("cycles", pauses_by_kind(collector)["sweep termination"])
    run.check("pause_ns", collector["pause_ns"], tolerance=1e-6)
    run.check("bytes", run.report.heap(target.pid, "go")["bytes"])
