"""The exporter on its own: series, HTTP, and privileges."""

import contextlib
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

import native
from exporter import Exporter, Metrics, get
from harness import HEAPTOP, ROOT, TIMEOUT, Heaptop, Process, run_heaptop, tool
from jvm import Jvm
from native import Native

BYTES = "heaptop_allocated_bytes_total"
FAST = ["--exact", "-i", "20ms"]
JOB = {"entry": "malloc", "count": 1000, "min": 1, "max": 9000}
CAPABILITIES = {"SYS_ADMIN": 21, "SYS_PTRACE": 19, "DAC_READ_SEARCH": 2, "SYS_NICE": 23}


def assert_promtool_accepts(text):
    result = subprocess.run([tool("promtool"), "check", "metrics"], input=text, text=True,
                            capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_counters_keep_what_has_exited_and_then_expire():
    stays, goes = Native.launch("musl"), Native.launch()
    tid = goes.thread("counted")
    pids = f"{stays.pid},{goes.pid}"
    keeping = Exporter(*FAST, "--labels", "thread", "-p", pids)
    expiring = Exporter(*FAST, "--expire", "50ms", "-p", pids)
    tally = goes.run(tid, **JOB)
    goes.exit(tid)
    before = keeping.scrape_fresh()
    goes.process.finish()
    expiring.scrape_when(lambda metrics: 'comm="glibc"' not in metrics.text, "the series to go")
    after = keeping.scrape_when(lambda metrics: metrics.sum("heaptop_targets") == 1, "its exit")

    assert after.sum(BYTES, thread="counted") == tally["bytes"]
    assert after.sum("heaptop_allocations_total", thread="counted") == tally["calls"]
    assert all(after[series] >= value for series, value in before.items() if "_total" in series)
    assert 'comm="musl"' in expiring.scrape().text


def test_series_past_the_cap_are_summed():
    target = Native.launch()
    tids = [target.thread(f"counted-{number}") for number in range(40)]
    capped = Exporter(*FAST, "--labels", "thread", "--max-series", 20, "-p", target.pid)
    whole = Exporter(*FAST, "-p", target.pid)
    total = sum(target.run(tid, **JOB)["bytes"] for tid in tids)
    metrics = capped.scrape_fresh()

    assert metrics.sum(BYTES) == whole.scrape_fresh().sum(BYTES) >= total
    assert metrics.sum(BYTES, overflow="true") > 0 and metrics["heaptop_series_overflow_total"] > 0
    assert metrics.text.count("comm=") == metrics["heaptop_series"] == 20
    assert_promtool_accepts(metrics.text)


def test_textfile_of_a_hostile_name(tmp_path):
    program = tmp_path / 'a"b\\\n\x1b\udcff'
    shutil.copy(native.command("glibc")[0], program)
    target, java = Native(Process(program)), Jvm.launch()
    tid = target.thread("counted")
    stat = Heaptop("stat", "--exact", "--format", "prometheus", "--labels", "pid,thread",
                   "-o", tmp_path / "heaptop.prom", "-p", f"{target.pid},{java.pid}")
    tally = target.run(tid, **JOB)
    java.ask("gc")
    java.ask("dump")
    stat.stop()
    metrics = Metrics((tmp_path / "heaptop.prom").read_text())

    assert_promtool_accepts(metrics.text)
    assert metrics.sum(BYTES, comm=r'a\"b\\\\x0a\\x1b\\xff', pid=target.pid,
                       thread="counted") == tally["bytes"]
    assert metrics.sum("heaptop_gc_pause_seconds_count", pid=java.pid) == 1


def test_pages():
    exporter = Exporter("-p", Native.launch().pid)
    assert get(exporter.port, "/healthz") == (200, "OK\n")
    assert 'href="metrics"' in get(exporter.port, "/")[1]
    assert get(exporter.port, "/metrics?a=b", "HEAD") == (200, "")
    assert get(exporter.port, "/nothing")[0] == 404
    assert get(exporter.port, "/metrics", "POST")[0] == 405

    taken = run_heaptop("serve", "--web.listen-address", exporter.port, "-p", exporter.pid)
    assert taken.returncode == 1
    assert re.fullmatch(f"heaptop: cannot listen on 127.0.0.1:{exporter.port}: .*in use.*\n",
                        taken.stderr)
    exporter.stop()


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHost: ",
                                  b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 300],
                         ids=["idle", "half a request", "never reads"])
def test_slow_clients_delay_nobody(sent):
    exporter = Exporter(*FAST, "-p", Native.launch().pid)
    descriptors = Path(f"/proc/{exporter.pid}/fd")
    before = len(list(descriptors.iterdir()))
    with contextlib.ExitStack() as clients:
        for _ in range(300):
            client = clients.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
            client.connect(("127.0.0.1", exporter.port))
            client.sendall(sent)
        assert exporter.scrape_fresh().sum("heaptop_targets") == 1
        assert len(list(descriptors.iterdir())) <= before + 66


def test_an_oversized_request_is_refused():
    exporter = Exporter("-p", Native.launch().pid)
    with socket.create_connection(("127.0.0.1", exporter.port), TIMEOUT) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: " + b"a" * 20000)
        assert client.recv(12) == b"HTTP/1.1 431"
    assert exporter.scrape().sum("heaptop_targets") == 1


def test_every_thread_gives_up_other_capabilities():
    exporter = Exporter("-p", Native.launch().pid)
    kept = sum(1 << bit for bit in CAPABILITIES.values())
    threads = list(Path(f"/proc/{exporter.pid}/task").iterdir())
    assert len(threads) > 2
    for thread in threads:
        status = (thread / "status").read_text()
        assert not any(int(mask, 16) & ~kept for mask in re.findall(r"Cap...:\t(\w+)", status))
        assert "NoNewPrivs:\t1" in status


def deployed_capabilities():
    unit = (ROOT / "examples/systemd/heaptop.service").read_text()
    return re.search("AmbientCapabilities=(.*)", unit)[1].replace("CAP_", "").split()


def test_the_capabilities_of_the_examples_are_enough():
    names = ",".join(f"+{name.lower()}" for name in deployed_capabilities())
    target, java = Native.launch(), Jvm.launch()
    tid, java_tid = target.thread("counted"), java.ask("thread", "counted")
    start = java.ask("bytes", java_tid)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        copy = shutil.copy(HEAPTOP, folder)
        exporter = Exporter(*FAST, "--labels", "thread", "-p", f"{target.pid},{java.pid}", prefix=[
            tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
            f"--inh-caps={names}", f"--ambient-caps={names}", "sh", "-c", f'exec {copy} "$@"'])
    tally = target.run(tid, **JOB)
    end = java.allocate(java_tid, 1 << 20)
    java.ask("gc")
    metrics = exporter.scrape_fresh()

    assert metrics.sum(BYTES, comm="glibc", thread="counted") == tally["bytes"]
    assert metrics.sum(BYTES, heap="hotspot", thread="counted") == end - start
    assert metrics.sum("heaptop_gc_pause_seconds_count") == 1


def test_the_daemon_set_agrees_with_the_unit():
    _, daemons = yaml.safe_load_all((ROOT / "examples/kubernetes/daemonset.yaml").read_text())
    [container] = daemons["spec"]["template"]["spec"]["containers"]
    assert container["securityContext"]["capabilities"]["add"] == deployed_capabilities()
    assert deployed_capabilities() == list(CAPABILITIES)
    assert run_heaptop(*container["args"], "--help").returncode == 0
