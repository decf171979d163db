"""Shares of Java allocation sites and types, against what the workload knows that it allocated.

HEAPTOP_FULL_MATRIX=1 runs every setting. Otherwise a seeded choice runs: one for each JDK and mode.
"""

import os
import random

import pytest

from harness import Stat
from java_sites import MODES, ORDERS, PAIRS, SETTINGS, SEVEN, TLABS, Setting, Sites, share_errors
from profiles import NO_STACK

FULL = bool(os.environ.get("HEAPTOP_FULL_MATRIX"))
# A site that has no events must be at work for long enough to be watched.
PACED = "-Dpaced=true"


def chosen_settings():
    if FULL:
        return SETTINGS
    choice, chosen = random.Random(7), []
    for jdk in dict.fromkeys(setting.jdk for setting in SETTINGS):
        tlabs = choice.sample(list(TLABS), len(MODES))
        chosen += [Setting(jdk, mode, tlab) for mode, tlab in zip(MODES, tlabs)]
    return chosen


def mixes(sites, megabytes, orders=ORDERS):
    return {f"{name}-{order[:5]}": f"mix {order} {megabytes} {sites[name]}"
            for name in sites for order in orders}


def assert_shares(results):
    for name, (truth, samples) in results.items():
        for by in ["type", "method"]:
            errors = share_errors(truth, samples, by)
            print(f"{name}, by {by}: {max(map(abs, errors)):.2f} points")
            assert max(map(abs, errors)) <= 2, f"{name}, by {by}: {errors} in {samples}"


def assert_types(results):
    for name, (truth, samples) in results.items():
        for site in truth:
            found = samples.of_type(site["type"])
            print(f"{name}, {site['type']}: {100 * (found.bytes / site['bytes'] - 1):.2f}%")
            assert (found.bytes, found.objects) == \
                pytest.approx((site["bytes"], site["objects"]), rel=0.05), f"{name}: {site}"


@pytest.mark.parametrize("setting", chosen_settings(), ids=str)
def test_two_sites_with_equal_bytes(setting):
    assert_shares(Sites.with_setting(setting, PACED).profile(mixes(PAIRS, setting.megabytes)))


@pytest.mark.parametrize("setting", [setting for setting in chosen_settings()
                                     if setting.mode == "compiled"], ids=str)
def test_seven_types_of_doubling_size(setting):
    # In phases, the smallest type would have less than one TLAB of the default size.
    orders = ORDERS if setting.tlab == "fixed" else ["interleaved", "random"]
    jobs = mixes({"seven": SEVEN}, 2 * setting.megabytes, orders)
    assert_types(Sites.with_setting(setting).profile(jobs))


@pytest.mark.parametrize("jdk, flags", [
    (25, "-XX:+UseCompactObjectHeaders"),
    (25, "-XX:+UseZGC"),
    (21, "-XX:+UseZGC"),
    ("system", "-XX:+UseShenandoahGC"),
    (11, "-XX:+UseParallelGC -XX:-UseCompressedClassPointers"),
    (8, "-XX:+UseG1GC -XX:ObjectAlignmentInBytes=16"),
])
def test_other_collectors_and_object_headers(jdk, flags):
    target = Sites(jdk, "-Xmx256m", *TLABS["fixed"], *flags.split())
    # In this order and with these TLABs, the events alone give a quite different answer.
    assert_types(target.profile(mixes({"seven": SEVEN}, 256, ["interleaved"])))


def test_totals_agree_with_stat():
    target = Sites("system")
    stat = Stat("-p", target.pid)
    results = target.profile(mixes(PAIRS, 256, ["random"]), warm_up=False)
    heap = stat.report().heap(target.pid, "hotspot")
    assert target.whole.where(heap="hotspot").bytes == pytest.approx(heap["bytes"], rel=0.02)
    counted = {thread["name"]: thread["bytes"] for thread in heap["threads"]}
    for thread, (_, samples) in results.items():
        assert samples.bytes == pytest.approx(counted[thread], rel=0.02)


@pytest.mark.parametrize("jdk, flags", [
    (8, "-XX:-TieredCompilation"), (21, "-XX:TieredStopAtLevel=1"), (25, "-Xint"),
    (25, "-XX:-TieredCompilation"),
])
def test_a_site_without_events_gets_its_stack(jdk, flags):
    """A TLAB that starts with the large object runs out in the middle of another large one."""
    target = Sites(jdk, "-XX:+UseSerialGC", "-Xmn64m", "-XX:-ResizeTLAB", "-XX:TLABSize=960k",
                   "-XX:TLABRefillWasteFraction=1", "-Xbatch", PACED, flags)
    megabytes = 256 if flags == "-Xint" else 2048
    job = f"mix interleaved {megabytes} small:32:4096 bytes:131072:1"
    results = target.profile({"locked": job})
    assert_shares(results)
    assert results["locked"][1].of_type("Sites$Small").largest().functions[:3] == \
        ["Sites.small", "Sites.make", "Sites$Share.make"]


def test_bytes_without_events_have_no_stack():
    """JDK 8's C1 refills TLABs by itself. The few events that it has must not get its bytes."""
    target = Sites(8, "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UseParallelGC", "-Xmn16m")
    _, samples = target.profile({"c1": f"mix interleaved 512 {PAIRS['types']}"})["c1"]
    assert samples.within(NO_STACK).bytes > 0.9 * samples.bytes > 0.9 * (512 << 20)
    assert any("JDK 8" in note for note in target.whole.comments)
