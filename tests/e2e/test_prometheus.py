"""A real Prometheus scrapes a mixed workload, and is asked what the examples ask."""

import bisect
import contextlib
import json
import math
import re
import socket
import time
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

import jvm
from dotnet import Dotnet
from exporter import Exporter, get
from harness import ROOT, Process, tool, wait_until
from jvm import Jvm
from native import Native

EXAMPLES = ROOT / "examples"
EDGES = [0] + [step * 10 ** power / 1e6 for power in range(1, 8) for step in (1, 2.5, 5)]


class Prometheus:
    """Runs the example's configuration, with our port and quicker scrapes."""

    def __init__(self, folder, exporter):
        example = (EXAMPLES / "prometheus/prometheus.yml").read_text()
        (folder / "prometheus.yml").write_text(
            example.replace(":9479", f":{exporter.port}").replace("15s", "100ms")
            .replace("alerts.yml", str(EXAMPLES / "prometheus/alerts.yml")))
        self.now = None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        Process(tool("prometheus"), f"--web.listen-address=127.0.0.1:{self.port}",
                f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data")
        wait_until(self._ready, "Prometheus")

    def _ready(self):
        with contextlib.suppress(ConnectionError):
            return get(self.port, "/-/ready")[0] == 200

    def query(self, expression):
        query = urlencode({"query": expression, "time": self.now or time.time()})
        status, body = get(self.port, f"/api/v1/query?{query}")
        assert status == 200, body
        return [float(series["value"][1]) for series in json.loads(body)["data"]["result"]]

    def value(self, expression):
        [value] = self.query(expression)
        return value

    def catch_up(self):
        """Waits for several scrapes of figures that are newer than this call."""
        newer = f"(heaptop_last_collection_timestamp_seconds > {time.time() + 0.1})"
        wait_until(lambda: self.query(f"count_over_time({newer}[5s:100ms]) > 5"), "scrapes")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    native, dotnet = Native.launch(), Dotnet.launch(8)
    java = Jvm.launch("system", "Serial", *jvm.log_flags(17, folder / "safepoints"))
    native_tid, java_tid = native.thread("counted"), java.ask("thread", "counted")
    java.ask("retain", 8 << 20)
    java_start = java.ask("bytes", java_tid)
    earlier = len(jvm.read_log(folder / "safepoints"))
    exporter = Exporter("--exact", "-i", "50ms", "--labels", "thread",
                        "-p", f"{native.pid},{java.pid},{dotnet.pid}")
    prometheus = Prometheus(folder, exporter)
    prometheus.catch_up()

    tally = native.run(native_tid, count=100_000, min=1, max=9000)
    java_bytes = java.allocate(java_tid, 1 << 30) - java_start
    for _ in range(10):
        java.ask("gc")
    dotnet.ask("collect", 1, 3)
    native.process.finish()
    prometheus.catch_up()
    # From the time of a sample, increase() has nothing to extrapolate.
    prometheus.now = prometheus.value("timestamp(up)")
    pauses = [stop.ns / 1e9 for stop in jvm.read_log(folder / "safepoints")[earlier:] if stop.gc]
    return SimpleNamespace(prometheus=prometheus, tally=tally, java_bytes=java_bytes, pauses=pauses)


def increase(series):
    return f"increase(heaptop_{series}[10m])"


def test_increase_equals_the_programs_own_figures(fleet):
    counted, java = 'thread="counted"', '{comm="java"}'
    for series, expected in {
        f'allocated_bytes_total{{comm="glibc",{counted}}}': fleet.tally["bytes"],
        f'allocations_total{{comm="glibc",{counted}}}': fleet.tally["calls"],
        f'allocated_bytes_total{{heap="hotspot",{counted}}}': fleet.java_bytes,
        f"gc_pause_seconds_count{java}": len(fleet.pauses),
        f"gc_pause_seconds_sum{java}": sum(fleet.pauses),
        'gc_pause_seconds_count{runtime="coreclr"}': 3,
    }.items():
        assert fleet.prometheus.value(f"sum({increase(series)})") == pytest.approx(expected), series
    assert fleet.prometheus.value('sum(resets(heaptop_allocated_bytes_total[10m]))') == 0


@pytest.mark.parametrize("quantile", [0.21, 0.51, 0.91])
def test_quantiles_fall_in_the_bucket_of_the_logs(fleet, quantile):
    logged = sorted(fleet.pauses)[math.ceil(quantile * len(fleet.pauses)) - 1]
    buckets = increase('gc_pause_seconds_bucket{comm="java"}')
    seen = fleet.prometheus.value(f"histogram_quantile({quantile}, sum by (le) ({buckets}))")
    assert bisect.bisect_left(EDGES, seen) == bisect.bisect_left(EDGES, logged)


def test_every_dashboard_query_returns_data(fleet):
    dashboard = json.loads((EXAMPLES / "grafana/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1]
                for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    assert len(queries) > 12
    for query in queries:
        query = re.sub(r"\$(instance|comm)", ".*", query).replace("$__rate_interval", "10m")
        assert any(map(math.isfinite, fleet.prometheus.query(query))), query


def test_alerts_and_docs_name_the_metrics_that_exist(fleet):
    _, body = get(fleet.prometheus.port, "/api/v1/label/__name__/values")
    exported = {name for name in json.loads(body)["data"] if name.startswith("heaptop_")}
    alerts, docs = (set(re.findall(r"heaptop_\w+", path.read_text()))
                    for path in (EXAMPLES / "prometheus/alerts.yml", ROOT / "docs/prometheus.md"))
    assert alerts <= exported
    assert {re.sub("_(bucket|sum|count)$", "", name) for name in exported} <= docs


def test_alert_rules():
    Process(tool("promtool"), "test", "rules", EXAMPLES / "prometheus/alerts_test.yml").finish()
