"""Programs that were not written for these tests, against their own statistics."""

import re

import pytest

import jvm
from harness import ROOT, Process, Stat, tool, wait_until


def test_redis_under_its_benchmark(tmp_path):
    requests, value_bytes = 5000, 1000
    socket = tmp_path / "redis"
    # Without its thread cache, jemalloc's statistics count each call as it is made.
    server = Process(tool("redis-server"), "--port", 0, "--unixsocket", socket, "--save", "",
                     "--dir", tmp_path, env={"MALLOC_CONF": "tcache:false"})
    wait_until(socket.exists, "redis to listen")

    def served_calls():
        statistics = Process(tool("redis-cli"), "-s", socket, "memory", "malloc-stats").finish()
        totals = next(line for line in statistics if line.startswith("total:"))
        return int(totals.split()[6])

    first, second = served_calls(), served_calls()
    probes, default = Stat("--exact", "-p", server.pid), Stat("-p", server.pid)
    Process(tool("redis-benchmark"), "-s", socket, "-t", "set,get", "-n", requests, "-c", 4,
            "-d", value_bytes, "-r", 1000, "-q").finish()
    requested = probes.report().heap(server.pid, "jemalloc")
    allocated = default.report().heap(server.pid, "jemalloc")
    calls = served_calls() - second - (second - first)

    assert requested["accuracy"] == allocated["accuracy"] == "exact"
    assert requested["calls"] == pytest.approx(calls, rel=0.01)
    assert requested["bytes"] > requests * value_bytes
    # Size classes are a quarter apart.
    assert requested["bytes"] < allocated["bytes"] < 1.25 * requested["bytes"]


def test_javac_from_start_to_end(tmp_path):
    safepoints, heap_log = tmp_path / "safepoints.log", tmp_path / "heap.log"
    flags = [*jvm.log_flags("system", safepoints), f"-Xlog:gc+heap*:file={heap_log}",
             "-XX:+UseSerialGC", "-Xms64m", "-Xmn8m", "-XX:-UseTLAB", "-XX:TieredStopAtLevel=1"]
    stat = Stat("--", tool("javac"), *[f"-J{flag}" for flag in flags], "-d", tmp_path,
                ROOT / "tests/workloads/java/Workload.java")
    report = stat.report_at_exit()
    pid = report.process(comm="javac")["pid"]

    assert (tmp_path / "Workload.class").exists()
    collections = [safepoint.ns for safepoint in jvm.read_log(safepoints) if safepoint.gc]
    collector = report.collector(pid, "hotspot")
    assert collector["pauses"] == len(collections) > 0
    assert collector["pause_ns"] == pytest.approx(sum(collections), rel=0.01)

    # Without TLABs and their filler, Eden holds just the objects: at each collection, and at exit.
    log = heap_log.read_text()
    size_kb, percent = map(int, re.search(r"eden space (\d+)K, +(\d+)% used", log).groups())
    eden_kb = sum(map(int, re.findall(r"Eden: (\d+)K", log))) + size_kb * percent / 100
    assert report.heap(pid, "hotspot")["bytes"] == pytest.approx(eden_kb * 1024, rel=0.02)
    assert report.heap(pid, "glibc")["bytes"] > 0
