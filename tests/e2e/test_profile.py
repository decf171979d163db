"""Native profiles: the shares of sites, the totals, and what is still allocated."""

import re

import pytest

from harness import BUILD, Process, Stat, workload
from native import Native
from profiles import NO_STACK, Profiling

LEAK_BLOCK = 100_000


def small_share(profile):
    small, large = (profile.within(site).bytes for site in ("small_site", "large_site"))
    return small / (small + large)


def attach(build, *options, **launch):
    target = Process(workload(f"profile/{build}"), **launch)
    target.expect("ready")
    return target, Profiling(*options, "-p", target.pid)


def start(build, *options):
    run = Profiling(*options, "--", workload(f"profile/{build}"))
    run.expect("ready")
    return run, run


@pytest.mark.parametrize("order", ["interleaved", "phased", "shuffled"])
def test_equal_sites_of_a_command(order):
    target, run = start("glibc", "--sample-bytes", "4k")
    requested = sum(int(target.ask(f"{order} 128")) for _ in range(6))
    profile = run.profile_at_exit().where(thread="sites")

    assert small_share(profile) == pytest.approx(0.5, abs=0.02)
    assert profile.bytes == pytest.approx(requested, rel=0.001)
    assert profile.within("small_site").objects == pytest.approx(requested / 2 / 64, rel=0.05)
    assert profile.within(NO_STACK).bytes <= 0.001 * requested


@pytest.mark.parametrize("order", ["interleaved", "phased", "shuffled"])
def test_equal_sites_by_probes(order):
    target, run = attach("glibc", "--exact")
    requested = int(target.ask(f"{order} 800"))
    profile = run.profile()

    assert small_share(profile) == pytest.approx(0.5, abs=0.02)
    assert profile.bytes == pytest.approx(requested, abs=10)


def in_windows(job, *options):
    target, run = attach("glibc", *options)
    requested = 0
    while run.popen.poll() is None:
        requested += int(target.ask(job))
    return run.profile(), requested


def test_equal_sites_in_windows():
    """Some 200 windows, for a standard deviation of about one point."""
    profile, requested = in_windows("interleaved 500", "--budget", "20", "-d", "4")

    assert small_share(profile) == pytest.approx(0.5, abs=0.05)
    assert 0 < profile.bytes < 2 * requested


def test_large_blocks_in_bursts_that_no_window_meets():
    profile, _ = in_windows("bursts 10", "--budget", "5", "-d", "3")

    assert small_share(profile) == pytest.approx(0.5, abs=0.04)
    assert profile.within("large_site").largest().functions[:2] == ["churn", "large_site"]


def test_few_windows_state_their_error():
    """Each window lies in one phase, which is the worst case."""
    profile, _ = in_windows("paced 20", "-d", "3")
    points = float(re.search(r"off by up to (\d+) points", " ".join(profile.comments))[1])

    assert 10 < points < 50
    # The note's bound is two standard deviations.
    assert small_share(profile) == pytest.approx(0.5, abs=1.75 * points / 100)


def test_total_is_that_of_stat():
    target, run = attach("glibc", env={"LD_PRELOAD": BUILD / "libheaptop-preload.so"})
    stat = Stat("-p", target.pid)
    requested = int(target.ask("interleaved 20000"))
    profile = run.profile()

    assert stat.report().heap(target.pid, "glibc")["bytes"] == requested
    assert profile.bytes == pytest.approx(requested, abs=10)
    assert not profile.within(NO_STACK)


def assert_leak_first(profile, leaked):
    by_site = {site: profile.within(site) for site in ("leaky_site", "tidy_site")}
    assert profile.largest("inuse_space").functions[0] == "leaky_site"
    assert profile.largest().functions[0] == "tidy_site"
    assert by_site["tidy_site"].live_bytes == 0
    assert by_site["leaky_site"].live_bytes == pytest.approx(leaked, rel=0.02)


@pytest.mark.parametrize("build", ["glibc", "musl", "jemalloc", "tcmalloc", "mimalloc"])
@pytest.mark.parametrize("begin, options", [(start, []), (attach, ["--exact"])])
def test_leak_comes_first(build, begin, options):
    target, run = begin(build, "--live", "--sample-bytes", "4k", *options)
    target.ask("leak 200")
    assert_leak_first(run.profile(), 200 * LEAK_BLOCK)


@pytest.mark.parametrize("build", ["glibc", "glibc-static", "glibc-endbr64", "musl-static",
                                   "jemalloc", "jemalloc-prefixed", "tcmalloc", "mimalloc"])
def test_every_entry_point_is_followed_to_its_free(build):
    target = Native.launch(build)
    tid = target.thread()
    run = Profiling("--live", "--exact", "--sample-bytes", "1", "-p", target.pid)
    tally = target.run(tid, entry="mixed", count=600, min=100, max=300_000)
    profile = run.profile()

    assert profile.bytes == pytest.approx(tally["bytes"], abs=100)
    assert profile.live_bytes == 0 and profile.comments[1:] == []
    assert {sample.functions[0] for sample in profile} <= {"call", "__strdup", "__strndup",
                                                           "strdup", "strndup"}


def test_leak_at_exit_with_default_gap():
    target, run = start("glibc", "--live")
    target.ask("leak 1000")
    profile = run.profile_at_exit()

    assert profile.largest("inuse_space").functions[0] == "leaky_site"
    assert profile.within("tidy_site").live_bytes == 0


def test_missed_frees_are_no_leak():
    target, run = attach("glibc", "--live")
    target.ask("leak 10")
    target.ask("interleaved 2000")
    profile = run.profile()

    assert profile.live_bytes == 0
    assert any("unknown" in note and "--exact" in note for note in profile.comments)


def test_programs_own_probes():
    target, run = attach("own-probes", "--live")
    assert [target.ask("") for _ in range(10)] == ["1"] * 10
    profile = run.profile()

    assert target.ask("") == "0"
    assert {tuple(sample.functions[1:2]) for sample in profile} == {("main",)}
    assert (profile.bytes, profile.objects) == (10 * 1_100_000, 10 * (500 + 200))
    assert profile.live_bytes == 10 * 600_000


def test_runtime_without_a_sampler():
    script = "const all = []; for (let i = 0; i < 200; i++) all[i % 4] = Buffer.alloc(1 << 20)"
    profile = Profiling("--", "node", "-e", "setTimeout(() => {" + script + "}, 500)")
    profile = profile.profile_at_exit()

    assert any("ArrayBuffer" in name for name in profile.where(heap="glibc").largest().functions)
    assert any("native stacks" in note for note in profile.comments)
