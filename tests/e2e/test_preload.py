"""The preload library counts what the workload tallies, and harms no program that inherits it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import native
from harness import BUILD, HEAPTOP, Missing, Process, Stat, only, run_heaptop, tool, workload
from native import Native, counts, heap_name, reported_counts

SHARED_BUILDS = ["glibc", "musl", "jemalloc", "tcmalloc", "mimalloc"]
OWN_NAMES = ("mallocx", "rallocx", "tc_", "mi_")
LIBRARY = BUILD / "libheaptop-preload.so"
NOBODY = 65534
# What the launcher's shell prints for each function: its $0, and which environment it got.
LAUNCHES = (dict.fromkeys(["execl", "execlp", "execv", "execvp"], "{} own") |
            dict.fromkeys(["system", "popen"], "sh own") |
            dict.fromkeys(["execle", "execve", "execvpe", "fexecve", "execveat", "posix_spawn",
                           "posix_spawnp"], "{} given"))


def assert_counted(report, pid, name, tallies):
    heap = report.heap(pid, name)
    assert (heap["source"], heap["basis"], heap["accuracy"]) == ("preload", "requested", "exact")
    assert reported_counts(report.threads(pid, name), tallies) == [counts(t) for t in tallies]


def started(build="glibc"):
    """The glibc build gets other allocators by LD_PRELOAD: their own builds call their own API."""
    libraries = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
                 "mimalloc": "libmimalloc.so.2"}
    if build in libraries:
        stat = Stat("--", workload("native/glibc"), env={"LD_PRELOAD": libraries[build]})
    else:
        stat = Stat("--", *native.command(build))
    return stat, Native(stat)


@pytest.mark.parametrize("build", SHARED_BUILDS)
def test_every_entry_point(build):
    stat, target = started(build)
    entries = [entry for entry in target.ask("entries") if not entry.startswith(OWN_NAMES)]
    if build == "jemalloc":
        entries.remove("pvalloc")  # It has none, and cannot free glibc's block.
    tallies = [target.run(target.thread(entry[:15]), entry=entry, count=60, max=3000, seed=seed)
               for seed, entry in enumerate([*entries, "direct", "impossible"])]
    assert_counted(stat.report_at_exit(), target.pid, build, tallies)
    assert stat.stderr.complete()[1:] == []


def test_allocator_with_its_own_strdup():
    libraries = f"libmimalloc.so.2 {workload('preload/own_strdup.so')}"
    stat = Stat("--", workload("native/glibc"), env={"LD_PRELOAD": libraries})
    target = Native(stat)
    tallies = [target.run(target.thread(), entry=entry, count=60, max=3000)
               for entry in ["strdup", "strndup"]]
    assert_counted(stat.report_at_exit(), target.pid, "mimalloc", tallies)


@pytest.mark.parametrize("build", ["glibc", "musl"])
def test_short_lived_threads_and_children(build):
    stat, target = started(build)
    threads = target.ask("threads", n=300, entry="mixed", count=50, max=9000)
    children = target.ask("forks", n=300, entry="mixed", count=50, max=9000)
    report = stat.report_at_exit()

    assert_counted(report, target.pid, build, threads)
    for child in children:
        assert_counted(report, child["tid"], build, [child])


def test_counts_outlast_sigkill():
    stat, target = started()
    tally = target.run(target.thread(), count=100_000, min=100, max=600_000)
    os.kill(target.pid, signal.SIGKILL)
    assert_counted(stat.report_at_exit(128 + signal.SIGKILL), target.pid, "glibc", [tally])


def test_counts_outlast_exec():
    stat, target = started()
    before = target.run(target.thread(), count=1000, max=500)
    stat.send(f"exec path={workload('native/musl')}")
    target = Native(stat)
    after = target.run(target.thread(), count=2000, max=500)
    report = stat.report_at_exit()

    assert_counted(report, target.pid, "glibc", [before])
    assert_counted(report, target.pid, "musl", [after])


def test_service_that_opts_in():
    target = Native.launch(env={"LD_PRELOAD": LIBRARY})
    tid = target.thread()
    target.run(tid, count=500)
    stat = Stat("-p", target.pid)
    tally = target.run(tid, count=3_000_000, max=200)
    assert_counted(stat.report(), target.pid, "glibc", [tally])


@pytest.mark.parametrize("build", ["glibc-static", "jemalloc-bundled", "tcmalloc-bundled"])
def test_other_sources_count_where_it_cannot(build):
    stat, target = started(build)
    tally = target.run(target.thread(), count=100, min=4096)
    report = stat.report_at_exit()

    assert report.heap(target.pid, heap_name(build))["source"] != "preload"
    assert report.threads(target.pid, heap_name(build))[tally["tid"]]["bytes"] == tally["bytes"]
    assert stat.stderr.complete()[1:] == []


@pytest.mark.parametrize("command, heap, calls", [
    (["plain"], "glibc", 1000), (["jemalloc"], "jemalloc", 1000), (["tcmalloc"], "tcmalloc", 1000),
    (["own-new"], "glibc", 0), (["host", "plain.so", "own-new.so", "plain.so"], "glibc", 2000),
    (["host-deep", "plain.so"], "glibc", 1000)])
def test_operator_new(command, heap, calls):
    """It throws through the library, and a program or plug-in keeps the one that it has."""
    command = [workload(f"preload/{name}") for name in command]
    alone = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    stat = Stat("--", *command)
    process = only(stat.report_at_exit()["processes"])

    assert stat.stdout.complete() == alone.stdout.splitlines()
    threads = only(process["heaps"], name=heap, source="preload")["threads"]
    guests = [counts(thread) for thread in threads if thread["name"] == "guest"]
    assert [sum(figures) for figures in zip((0, 0), *guests)] == [calls * 1024, calls]


@pytest.mark.parametrize("script", [
    "{}/asan", "ASAN_OPTIONS=detect_leaks=1 {}/asan", "setarch -R {}/tsan", "{}/dynamic-32",
    "{}/../native/musl-static | cut -c1-5", "{}/host {}/own-new.so",
    "{}/dynamic-64", "{}/pool-user", "{}/host-apart plain.so", "g++ --version",
    "perl -e 'print 1'"])
def test_descendants_notice_nothing(script):
    if "32" in script and not Path("/lib/ld-linux.so.2").exists():
        raise Missing("libc6-i386 is not installed")
    script = script.replace("{}", str(workload("preload")))
    command = ["sh", "-c", f"({script}) 2>&1"]
    alone = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    traced = run_heaptop("stat", "-o", os.devnull, "--", *command, stdin=subprocess.DEVNULL)
    assert (traced.returncode, traced.stdout) == (0, alone.stdout)


def test_malloc_that_is_looked_up_in_the_c_library():
    script = "import ctypes; ctypes.CDLL('libc.so.6').malloc(1 << 30)"
    report = Stat("--", sys.executable, "-S", "-c", script).report_at_exit()
    assert report.heap(None, "glibc", "preload")["bytes"] >> 30 == 1


def test_probes_count_in_a_command_with_two_c_libraries():
    stat = Stat("--exact", "--", workload("preload/host-apart"), "plain.so")
    heap = stat.report_at_exit().heap(None, "glibc", "probe")
    assert counts(only(heap["threads"], name="guest")) == (1024 * 1000, 1000)


def test_short_lived_child_with_two_c_libraries_is_not_called_exact():
    script = f"for i in $(seq 20); do {workload('preload/host-apart')} plain.so; done"
    report = Stat("--budget", "0", "--", "sh", "-c", script).report_at_exit()
    children = [process for process in report["processes"] if process["comm"] == "host-apart"]

    assert len(children) == 20
    assert "exact" not in [heap["accuracy"] for child in children for heap in child["heaps"]]


def copy_of_heaptop(folder):
    shutil.copytree(BUILD / "preload", folder / "preload", symlinks=True)
    shutil.copy(LIBRARY, folder)
    return shutil.copy(HEAPTOP, folder)


@pytest.mark.parametrize("launcher", ["launcher", "launcher-musl"])
@pytest.mark.parametrize("user", [0, NOBODY])
def test_library_is_passed_on_only_while_it_is_in_reach(launcher, user, tmp_path):
    ways = [way for way in LAUNCHES if way != "execveat" or launcher == "launcher"]
    tmp_path.chmod(0o700)
    stat = Process(copy_of_heaptop(tmp_path), "stat", "-o", os.devnull, "--",
                   workload(f"preload/{launcher}"), user, *ways, cwd="/")

    assert stat.finish() == [f"{LAUNCHES[way].format(way)} {int(user == 0)}" for way in ways]
    assert stat.stderr.all[1:] == []


@pytest.mark.parametrize("program", ["dynamic-64", "dynamic-32", "launcher-musl"])
def test_descendant_in_another_root(program, tmp_path):
    for path in ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux.so.2", "/lib/ld-musl-x86_64.so.1"]:
        (tmp_path / path[1:]).parent.mkdir(exist_ok=True)
        shutil.copy(tool(path), tmp_path / path[1:])
    shutil.copy(workload(f"preload/{program}"), tmp_path)
    result = run_heaptop("stat", "-o", os.devnull, "--", tool("chroot"), tmp_path, f"/{program}", 0)
    assert (result.returncode, result.stderr.splitlines()[1:]) == (0, [])


def test_users_own_library_stays_where_ours_is_out_of_reach(tmp_path):
    tmp_path.chmod(0o700)
    stat = Process(copy_of_heaptop(tmp_path), "stat", "-o", os.devnull, "--", "setpriv", "--reuid",
                   NOBODY, "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert [line.strip(" :") for line in stat.finish()] == ["libm.so.6"]
    assert stat.stderr.all[1:] == []


def test_users_own_library_stays():
    wrapper = workload("preload/wrapper.so")
    stat = Stat("--", workload("native/glibc"), env={"LD_PRELOAD": f"{LIBRARY} {wrapper}"})
    target = Native(stat)
    environment = Path(f"/proc/{target.pid}/environ").read_text().split("\0")
    stat.report_at_exit()

    assert f"LD_PRELOAD={HEAPTOP.parent}/preload/$PLATFORM/{LIBRARY.name}:{wrapper}" in environment
    assert "wrapper was called" in stat.stdout.complete()


@pytest.mark.parametrize("order", [1, -1], ids=["before", "behind"])
def test_it_stands_aside_for_an_unknown_malloc(order):
    libraries = [str(workload("preload/wrapper.so")), str(LIBRARY)][::order]
    target = Native.launch(env={"LD_PRELOAD": " ".join(libraries)})
    tid = target.thread()
    stat = Stat("-p", target.pid)
    tally = target.run(tid, count=100, max=500)
    report = stat.report()

    assert report.heap(target.pid, "glibc")["source"] == "probe"
    assert reported_counts(report.threads(target.pid, "glibc"), [tally]) == [counts(tally)]


def test_folder_that_ld_preload_cannot_name(tmp_path):
    result = subprocess.run([copy_of_heaptop(tmp_path / "my tools"), "stat", "--", "true"],
                            text=True, capture_output=True, check=True)
    assert len(result.stderr.splitlines()) == 1


def test_library_needs_nothing_and_has_short_probes():
    def binutils(program, *options):
        return subprocess.check_output([tool(program), *options, LIBRARY], text=True)

    imports = {line.split()[-1] for line in binutils("nm", "-Du").splitlines()}
    assert imports == {"environ", "_r_debug", "_dl_debug_addr"}
    assert " U " not in binutils("nm", "-Du")
    assert "NEEDED" not in binutils("readelf", "-d")
    sites = [line.split()[1].rstrip(",") for line in binutils("readelf", "-n").splitlines()
             if "Location:" in line]
    assert len(sites) == 2
    for site in sites:
        assert "\t90 " in binutils("objdump", "-d", f"--start-address={site}",
                                   f"--stop-address={int(site, 16) + 1}")
