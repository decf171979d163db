"""Shares of Java allocation sites and types, against what the workload knows that it allocated.

HEAPTOP_FULL_MATRIX=1 runs every setting. Otherwise a seeded choice runs: one for each JDK and mode.
"""

import os
import random

import pytest

from harness import Stat
from java_sites import (MODES, ORDERS, PAIRS, RECOUNTED, SETTINGS, SEVEN, TLABS, Setting, Sites,
                        share_errors)
from profiles import NO_STACK, Profiling, Samples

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
                                     if FULL or setting.mode == "compiled"], ids=str)
def test_seven_types_of_doubling_size(setting):
    # There a collection can leave a phase of instances without a type. It has a test of its own.
    has_phases = (setting.jdk, setting.mode) != (8, "interpreted")
    orders = ORDERS if has_phases else ["interleaved", "random"]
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


C1_ON_JDK8 = [8, "-Xbatch", "-XX:TieredStopAtLevel=1", "-Xmn64m"]


@pytest.mark.parametrize("flags", ["-XX:+UseParallelGC", "-XX:+UseConcMarkSweepGC",
                                   "-XX:+UseSerialGC -XX:-UseCompressedClassPointers"])
def test_code_that_refills_its_own_tlabs(flags):
    """The JVM's own count has a TLAB too many for each collection that such code sets off."""
    target = Sites(*C1_ON_JDK8, *flags.split())
    stat = Stat("-p", target.pid)
    results = target.profile({"c1": "mix phased 1024 small:32:16 bytes:512:1"})
    assert_shares(results)
    assert_types(results)
    (truth, samples), heap = results["c1"], stat.report().heap(target.pid, "hotspot")
    counted, = (thread["bytes"] for thread in heap["threads"] if thread["name"] == "c1")
    assert samples.bytes == pytest.approx(counted, rel=0.001)
    assert samples.within(RECOUNTED).bytes == \
        pytest.approx(counted - sum(site["bytes"] for site in truth), rel=0.15)


def test_objects_that_such_code_puts_past_the_tlab():
    target = Sites(*C1_ON_JDK8, *TLABS["fixed"])
    results = target.profile({"past": "mix phased 512 small:32:8192 bytes:262144:1",
                              "edge": "mix phased 512 small:32:2048 bytes:65536:1"})
    assert_shares(results)
    assert_types(results)


def test_such_code_in_threads_that_race_for_tlabs():
    """Their objects are of one size, so that a walk of the other's TLAB would succeed."""
    target = Sites(*C1_ON_JDK8, *TLABS["fixed"])
    target.ask("other", "meanwhile mix interleaved 10000000 ints:32:1")
    truth, samples = target.profile({"c1": "mix random 1024 small:32:1 bytes:32:1"})["c1"]
    assert share_errors(truth, samples, "method") == pytest.approx([0, 0], abs=2)
    assert samples.of_type("int[]").bytes < 0.002 * samples.bytes


def test_such_code_is_sampled_in_part_where_threads_switch_often():
    target = Sites(*C1_ON_JDK8, *TLABS["fixed"])
    target.ask("other", "meanwhile handoffs 2000000000")
    truth, samples = target.profile({"c1": "mix random 4096 small:32:128 bytes:4096:1"})["c1"]
    assert any("only part of the time" in note for note in target.whole.comments)
    # What it allocates after the last stretch has no stack.
    known = Samples(sample for sample in samples if sample.type)
    assert known.bytes > 0.75 * (4096 << 20)
    assert_shares({"c1": (truth, known)})


def test_a_second_profile_of_such_code_says_that_it_has_no_breakpoints():
    target = Sites(*C1_ON_JDK8)
    job = "mix interleaved 512 small:32:16 bytes:512:1"
    target.ask("warm-up", job)
    first = Profiling("-p", target.pid)
    truth, samples = target.profile({"c1": job}, warm_up=False)["c1"]
    assert any("no hardware breakpoint" in note for note in target.whole.comments)
    assert samples.within(NO_STACK).bytes > 0.5 * samples.bytes
    assert_shares({"c1": (truth, first.profile().where(thread="c1", heap="hotspot"))})


def test_instances_that_the_interpreter_puts_past_the_tlab():
    """No collection comes between, so that eden can be walked."""
    target = Sites(8, "-Xint", "-Xmn1g", *TLABS["fixed"])
    assert_types(target.profile(mixes({"seven": SEVEN}, 256, ["phased"]), warm_up=False))


def test_a_flood_of_objects_outside_tlabs_comes_under_the_budget():
    target = Sites("system", "-Xmx256m", *TLABS["fixed"])
    assert_shares(target.profile({"flood": "mix phased 8192 small:32:128 bytes:4096:1"}, False))
    assert any("sampled within the budget" in note for note in target.whole.comments)
