"""CoreCLR's bytes against GC.GetAllocatedBytesForCurrentThread()."""

import pytest

import dotnet
from dotnet import OLD_VERSIONS, VERSIONS, Dotnet
from harness import Heaptop, Stat

SETUPS = [(version, mode) for version in VERSIONS for mode in dotnet.MODES]
SETUPS += [(version, mode) for version in OLD_VERSIONS for mode in ("workstation", "server")]


def counted(report, pid, tids, accuracies=("exact",)):
    threads = report.threads(pid, "coreclr")
    assert all(threads[tid]["accuracy"] in accuracies for tid in tids if tid in threads)
    return {tid: threads[tid]["bytes"] if tid in threads else 0 for tid in tids}


def difference(after, before):
    return {tid: total - before.get(tid, 0) for tid, total in after.items()}


@pytest.mark.parametrize("version, mode", SETUPS)
def test_parked_and_exited_threads(version, mode):
    target = Dotnet.launch(version, mode)
    target.ask("workers", 4)
    before = target.bytes("allocate", "small", 1000, 0, 4)
    stat = Stat("-p", target.pid)
    target.ask("workers", 1)
    for worker, kind in enumerate(["small", "large", "pinned", "medium"], 1):
        target.ask("allocate", kind, 300, worker, 1)
        target.ask("collect", worker % 3, 1)
    expected = difference(target.bytes("allocate", "small", 100_000, 1, 4), before)
    for starter in "managed", "foreign":
        for kind, objects in ("small", 7), ("large", 1):
            # A background collection could still move a thread's count after its last reading.
            target.ask("collect", 2, 1)
            expected |= target.bytes(starter, kind, objects, 10)
    target.ask("collect", 2, 1)
    report = stat.report()

    assert len(expected) == 45 and list(expected.values()).count(0) == 1
    assert counted(report, target.pid, expected) == expected
    heap = report.heap(target.pid, "coreclr")
    assert (heap["source"], heap["basis"], heap["accuracy"]) == ("counter", "allocated", "exact")
    assert heap["bytes"] == sum(thread["bytes"] for thread in heap["threads"])


@pytest.mark.parametrize("version, mode", [(8, "workstation"), (9, "workstation"),
                                           (10, "workstation"), (8, "single-file"),
                                           (10, "single-file")])
def test_command_from_start_to_exit(version, mode):
    stat = Stat("--", *dotnet.command(version, mode), env=dotnet.ENVIRONMENT)
    target = Dotnet(stat)
    target.ask("workers", 2)
    expected = target.bytes("allocate", "small", 200_000, 0, 2)
    own = target.ask("collect", 2, 1)
    sizes = target.ask("info")["sizes"]
    stat.send("exit small 1000")
    checksum = stat.wait()
    report = stat.report(checksum)

    assert counted(report, target.pid, expected) == expected
    main = counted(report, target.pid, [target.pid])[target.pid]
    assert main > 100_000 and main // 8 % 251 == checksum
    collector = report.collector(target.pid, "coreclr")
    assert (collector["accuracy"], collector["pause_ns"]) == ("exact", own["pause_ns"])
    assert [region["bytes"] for region in collector["regions"][:5]] == sizes


@pytest.mark.parametrize("version", VERSIONS)
def test_idle_thread_reads_zero_across_collections(version):
    target = Dotnet.launch(version)
    target.ask("workers", 1)
    [idle] = target.bytes("allocate", "small", 10, 0, 1)
    top = Heaptop("top", "--format", "json", "-i", "10ms", "-p", target.pid)
    target.ask("collect", 2, 1000)
    while (report := top.next_report()).collector(target.pid, "coreclr")["pauses"] < 1000:
        assert counted(report, target.pid, [idle]) == {idle: 0}
    assert counted(report, target.pid, [idle]) == {idle: 0}


@pytest.mark.parametrize("version", VERSIONS)
def test_26_gigabytes_beside_a_small_resident_size(version):
    target = Dotnet.launch(version)
    before = target.bytes("workers", 1)
    stat = Stat("-p", target.pid)
    expected = difference(target.bytes("allocate", "medium", 407_000, 0, 1), before)
    report = stat.report()

    assert sum(expected.values()) > 26e9
    assert counted(report, target.pid, expected) == expected
    assert report.process(target.pid)["rss_bytes"] < 200e6


@pytest.mark.parametrize("version", VERSIONS)
def test_readings_under_load_never_fall_or_spike(version):
    """More threads than cores, so that many are read while preempted in the allocator."""
    workers = 100
    target = Dotnet.launch(version)
    before = target.bytes("workers", workers)
    top = Heaptop("top", "--format", "json", "-i", "1ms", "-p", target.pid)
    last = dict.fromkeys(before, 0)
    readings = 0
    while readings < 100_000:
        # Every reading so far was taken before the end of this burst.
        limit = difference(target.bytes("allocate", "small", 50_000, 0, workers), before)
        while last != limit:
            # A thread that is caught between two stores keeps its previous reading.
            now = counted(top.next_report(), target.pid, before, ("exact", "lower_bound"))
            assert all(last[tid] <= now[tid] <= limit[tid] for tid in now)
            readings += workers if now != last else 0
            last = now
