"""Which processes are traced. The tests run in a PID namespace, which is their whole machine."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import languages
import native
from dotnet import Dotnet
from harness import (BUILD, NEW_NAMESPACE, Heaptop, Missing, Process, Report, Stat, children,
                     run_heaptop, wait_until, workload)
from jvm import Jvm
from native import Native, counts
from probes import breakpoints

MB = 1 << 20
JOB = {"entry": "mixed", "count": 500, "min": 1, "max": 5000}
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def start_top(*selection):
    return Heaptop("top", "--format", "json", "-i", "50ms", *selection)


def find(report, pid, heap=None):
    """The live process with this PID, or one of its heaps; None if the report lacks it."""
    for process in report["processes"]:
        if process["pid"] == pid and not process["exited"]:
            heaps = {each["name"]: each for each in process["heaps"]}
            return heaps.get(heap) if heap else process
    return None


def once_attached(top, pid, heap):
    top.report_when(lambda report: find(report, pid, heap))


def thread_bytes(heap, tid):
    return sum(thread["bytes"] for thread in heap["threads"] if thread["tid"] == tid)


def outer_id(pid, inner_id):
    """The ID, in our namespace, of a thread of a process in a namespace below."""
    for task in Path(f"/proc/{pid}/task").iterdir():
        ids = next(line for line in (task / "status").read_text().splitlines()
                   if line.startswith("NSpid:")).split()[1:]
        if int(ids[-1]) == inner_id:
            return int(ids[0])
    raise AssertionError(f"{pid} has no thread {inner_id}")


def launch_fleet():
    return {"glibc": Native.launch("glibc"), "jemalloc": Native.launch("jemalloc"),
            "hotspot": Jvm.launch("system", "Serial"), "coreclr": Dotnet.launch(10),
            "go": languages.Workload(*languages.go("go")),
            "v8": languages.Workload(*languages.node("node20")),
            "cpython": languages.Workload(*languages.python("python"))}


def pause_count(report, pid):
    return sum(collector["pauses"] for collector in find(report, pid)["collectors"])


def collect(name, target):
    """Has the target collect, and returns its own count of the pauses."""
    if name == "coreclr":
        target.ask("collect", 0, 3)
        return 3
    before = target.totals()["pauses"]
    target.do("run", 500_000)
    return target.totals()["pauses"] - before


def fresh_report(top):
    """One that was begun after this call."""
    printed = len(top.stdout.all)
    wait_until(lambda: len(top.stdout.all) > printed + 2, "a refresh")
    return Report(json.loads(top.stdout.all[printed + 2]))


def test_mixed_fleet_started_before_and_after():
    fleets = [launch_fleet()]
    top = start_top("--exact")
    fleets.append(launch_fleet())

    for fleet in fleets:
        for name in ("glibc", "jemalloc"):
            target = fleet[name]
            once_attached(top, target.pid, name)
            tally = target.run(target.thread(), **JOB)
            top.report_when(lambda report: tally["bytes"] == thread_bytes(
                find(report, target.pid, name), tally["tid"]))

        java = fleet["hotspot"]
        once_attached(top, java.pid, "hotspot")
        tid = java.ask("thread", "worker")
        allocated = java.allocate(tid, 20 * MB)
        top.report_when(lambda report: allocated == thread_bytes(
            find(report, java.pid, "hotspot"), tid))

        for name in ("coreclr", "go", "v8", "cpython"):
            target = fleet[name]
            top.report_when(lambda report: (find(report, target.pid) or {}).get("collectors"))
            before = pause_count(fresh_report(top), target.pid)
            least = collect(name, target)
            report = fresh_report(top)
            most = least + 3 if name == "v8" else least  # Node also collects when it is idle
            assert 0 < least <= pause_count(report, target.pid) - before <= most
            assert {c["runtime"] for c in find(report, target.pid)["collectors"]} == {name}
    assert top.pid not in [process["pid"] for process in top.next_report()["processes"]]


CONTAINER = """set -e; cd "$1"; mkdir upper work root
mount -t tmpfs tmpfs upper; mkdir upper/files upper/work
mount -t overlay overlay -o lowerdir=/,upperdir=upper/files,workdir=upper/work root
cp "$2" "root/my program"; cp "$3" root/usr/lib/x86_64-linux-gnu/
mount -t proc proc root/proc; exec chroot root "/my program"
"""


@pytest.mark.parametrize("started", ["before", "after"])
@pytest.mark.parametrize("build, options", [("glibc", ["--exact"]), ("jemalloc", [])])
def test_container_with_overlay_chroot_and_own_pids(build, options, started, tmp_path):
    def launch():
        process = Process(*NEW_NAMESPACE, "sh", "-c", CONTAINER, "sh", tmp_path,
                          workload(f"native/{build}"), LIBRARIES / "libjemalloc.so.2")
        return Native(process), children(process.pid)[0]

    if started == "before":
        target, pid = launch()
    top = start_top(*options)
    if started == "after":
        target, pid = launch()
    once_attached(top, pid, build)
    assert target.pid == 1
    tally = target.run(target.thread(), entry="malloc", count=1000, min=64, max=64)
    tid = outer_id(pid, tally["tid"])
    top.report_when(lambda report: thread_bytes(find(report, pid, build), tid) == 64_000)


def test_heaptop_in_a_pid_namespace_sees_only_that():
    outside = Native.launch()
    stat = Stat(prefix=[*NEW_NAMESPACE, "sh", "-c", 'sleep 1000 & exec "$@"', "sh"])
    outside.run(outside.thread(), **JOB)
    report = stat.report()
    assert [process["pid"] for process in report["processes"]] == [2]


@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_library_that_is_no_longer_at_its_path(change, tmp_path):
    library = Path(shutil.copy(LIBRARIES / "libtcmalloc_minimal.so.4", tmp_path))
    target = Native.launch("tcmalloc", env={"LD_LIBRARY_PATH": tmp_path})
    library.unlink()
    if change == "replaced":
        shutil.copy(LIBRARIES / "libjemalloc.so.2", library)
    stat = Stat("--exact", "-p", target.pid)
    tally = target.run(target.thread(), **JOB)
    report = stat.report()
    assert [heap["name"] for heap in report.process(target.pid)["heaps"]] == ["tcmalloc"]
    assert counts(report.threads(target.pid, "tcmalloc")[tally["tid"]]) == counts(tally)


def test_allocator_that_is_opened_later():
    target = Native.launch("glibc")
    top = start_top("--exact", "-p", target.pid)
    target.ask("dlopen", path=LIBRARIES / "libmimalloc.so.2")
    once_attached(top, target.pid, "mimalloc")
    tally = target.run(target.thread(), **JOB)
    report = top.report_when(lambda report: tally["bytes"] == thread_bytes(
        find(report, target.pid, "glibc"), tally["tid"]))
    assert find(report, target.pid, "mimalloc")["threads"] == []


def test_exec_into_another_allocator():
    target = Native.launch("glibc")
    top = start_top("--exact", "-p", target.pid)
    first = target.run(target.thread(), **JOB)
    target.process.send(f"exec path={workload('native/musl-static')}")
    target = Native(target.process)
    once_attached(top, target.pid, "musl")
    second = target.run(target.thread(), **JOB)
    report = top.report_when(lambda report: second["bytes"] == thread_bytes(
        find(report, target.pid, "musl"), second["tid"]))
    assert find(report, target.pid)["comm"] == "musl-static"
    assert first["bytes"] <= find(report, target.pid, "glibc")["bytes"] < first["bytes"] + 10_000


def test_reused_pid_is_another_process():
    stat = Stat("--comm", "glibc")
    pid = None
    for calls in (1000, 3000):
        if pid:
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
        target = Native.launch("glibc", env={"LD_PRELOAD": BUILD / "libheaptop-preload.so"})
        assert pid in (None, target.pid)
        pid = target.pid
        target.run(target.thread(), entry="malloc", count=calls, min=64, max=64)
        target.process.finish()
    twins = [process for process in stat.report()["processes"] if process["pid"] == pid]
    workers = [next(thread for thread in process["heaps"][0]["threads"]
                    if thread["name"] == "worker") for process in twins]
    assert [worker["calls"] for worker in workers] == [1000, 3000]


def comms(report):
    return sorted(process["comm"] for process in report["processes"])


def test_empty_selection_says_why():
    target = Native.launch("glibc")
    excluded = run_heaptop("stat", "--exclude", "glibc", "-p", target.pid)
    assert excluded.returncode == 1 and "--exclude leaves none" in excluded.stderr
    assert "whole path" in run_heaptop("stat", "--cgroup", "shop.service", "-d", "10ms").stderr


def test_comm_and_exclude(tmp_path):
    long_name = Path(shutil.copy(workload("native/glibc"), tmp_path / "a-name-longer-than-a-comm"))
    Native.launch("musl")
    parent = Native(Process(long_name))
    parent.fork("old-child")
    top = start_top("--comm", long_name.name, "--comm", "jemalloc", "--exclude", "unwanted")
    Native.launch("glibc")
    parent.fork("unwanted")
    parent.fork("new-child")
    Native.launch("jemalloc")
    top.report_when(lambda report: comms(report) == [
        "a-name-longer-t", "jemalloc", "new-child", "old-child"])


def test_only_what_is_reported_is_armed():
    wanted, excluded = Native.launch("tcmalloc"), Native.launch("glibc")
    stat = Stat("--exact", "--exclude", "glibc")
    assert breakpoints(wanted.pid) > 0 == breakpoints(excluded.pid)
    assert excluded.pid not in [process["pid"] for process in stat.report()["processes"]]


@pytest.fixture
def cgroup():
    mounts = [Path("/sys/fs/cgroup/unified"), Path("/sys/fs/cgroup")]
    mount = next((path for path in mounts if (path / "cgroup.procs").exists()), None)
    if not mount:
        raise Missing("there is no cgroup v2 mount")
    path = mount / f"heaptop-test-{os.urandom(4).hex()}"
    (path / "inner").mkdir(parents=True)
    yield path
    for folder in (path / "inner", path):
        for pid in (folder / "cgroup.procs").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "its end")
        folder.rmdir()


@pytest.mark.parametrize("spelling", ["{path}", "{path}/", "/{name}", "{name}"])
def test_cgroup(cgroup, spelling):
    member, newcomer, _ = [Native.launch(build) for build in ("glibc", "jemalloc", "musl")]
    (cgroup / "cgroup.procs").write_text(str(member.pid))
    top = start_top("--cgroup", spelling.format(path=cgroup, name=cgroup.name))
    assert comms(top.next_report()) == ["glibc"]
    tid = newcomer.thread()
    newcomer.run(tid, entry="malloc", count=777, min=64, max=64)
    (cgroup / "inner/cgroup.procs").write_text(str(newcomer.pid))
    once_attached(top, newcomer.pid, "jemalloc")
    newcomer.run(tid, entry="malloc", count=1000, min=64, max=64)
    report = top.report_when(lambda report: 64_000 == thread_bytes(
        find(report, newcomer.pid, "jemalloc"), tid))
    assert comms(report) == ["glibc", "jemalloc"]
    assert find(report, newcomer.pid)["cgroup"] == f"/{cgroup.name}/inner"


@pytest.mark.parametrize("build", [b for b in native.LINKED_BUILDS if b.startswith("jemalloc")])
def test_jemalloc_is_read_from_its_own_counter(build):
    target = Native.launch(build)
    parked, ending = target.thread(), target.thread()
    # Size classes are 16 bytes apart down here.
    job = {"entry": target.ask("entries")[0], "count": 100_000, "min": 100, "max": 100}
    target.run(parked, **job)
    stat = Stat("-p", target.pid)
    child = target.fork()
    for tid in (parked, ending, child):
        target.run(tid, **job)
    target.exit(ending)
    short_lived = target.ask("threads", n=200, **job | {"count": 10})
    report = stat.report()

    heap = report.heap(target.pid, "jemalloc")
    assert (heap["source"], heap["basis"], heap["accuracy"]) == ("counter", "allocated", "exact")
    assert [thread_bytes(heap, tid) for tid in (parked, ending)] == [11_200_000] * 2
    assert [thread_bytes(heap, tally["tid"]) for tally in short_lived] == [1120] * 200
    assert thread_bytes(report.heap(child, "jemalloc"), child) == 11_200_000
