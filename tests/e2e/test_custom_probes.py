"""--allocator and --pause-probes: the examples in the manual, awkward functions, and bad names."""

import json
import re
import shlex

import pytest

from harness import BUILD, ROOT, Process, Stat, run_heaptop, workload
from languages import UNDISTURBED

EXAMPLES = re.findall(r"^ +sudo build/heaptop stat (.*) -- build/(probes/\w+)$",
                      re.sub(r"\\\n +", "", (ROOT / "docs/custom-probes.md").read_text()), re.M)
PAUSE_NS = 20_000_000


def test_the_manual_has_each_kind_of_example():
    commands = " ".join(f"{options} {program}" for options, program in EXAMPLES)
    assert all(word in commands for word in ["usdt:", "lttng:", "func:", "--allocator", "boehm"])


@pytest.mark.parametrize("options, program", EXAMPLES)
def test_example_agrees_with_its_own_figures(options, program):
    stat = Stat(*shlex.split(options), "--", BUILD / program, prefix=UNDISTURBED)
    own = json.loads(stat.read())
    report = stat.report_at_exit()

    if "--pause-probes" in options:
        collector = report.collector(None)
        assert collector["pauses"] == own["pauses"] > 5
        assert collector["pause_ns"] == pytest.approx(own["pause_ns"], rel=0.03)
    if symbol := re.search(r"--allocator (\w+)", options):
        heap = report.heap(None, symbol[1])
        assert (heap["bytes"], heap["calls"]) == (own["bytes"], own["calls"])


@pytest.fixture
def target():
    process = Process(workload("custom/awkward"))
    process.expect("ready")
    return process


def traced_once(target, *options):
    stat = Stat(*options, "-p", target.pid)
    target.send("")
    assert [target.read(), target.read()] == ["caught", "done"]
    return stat.report()


def test_overloads_and_stack_arguments_count_once_each(target):
    report = traced_once(target, "--allocator", "Arena::allocate:2", "--allocator",
                         "Arena::allocate_far:8", "--allocator", " Arena::allocate : 2")
    heaps = [report.heap(target.pid, name) for name in ["Arena::allocate", "Arena::allocate_far"]]

    assert [(heap["bytes"], heap["calls"]) for heap in heaps] == [(1200, 2), (30, 1)]


def test_a_call_is_timed_through_jumps_and_recursion_and_an_exception_loses_only_itself(target):
    collector = traced_once(target, "--pause-probes", "func:collect,func:collect").collector(None)

    assert collector["pauses"] == 4
    assert collector["pause_ns"] >= 4 * PAUSE_NS and collector["current_pause_ns"] == 0


def test_usdt_semaphores_are_raised(target):
    report = traced_once(target, "--pause-probes", "usdt:app:gc-begin, usdt:app:gc__end")

    assert report.collector(None)["pauses"] == 5


@pytest.mark.parametrize("option, value, nearest", [
    ("--allocator", "Arena::alocate:2", "Arena::allocate"),
    ("--allocator", "allocate_far:8", "Arena::allocate_far"),
    ("--pause-probes", "func:Collect,func:finish", "collect"),
    ("--pause-probes", "usdt:app:gc__begin,usdt:ap:gc_end", "app:gc__end"),
])
def test_a_missing_name_gets_the_nearest(target, option, value, nearest):
    result = run_heaptop("stat", "-d", "1", option, value, "-p", target.pid)

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert re.search(f"the nearest are {nearest}(,|$)", line)


def test_a_name_that_a_command_never_has_is_reported():
    result = run_heaptop("stat", "--pause-probes", "lttng:toy:gc_begin,lttng:toy:gc_ended", "--",
                         BUILD / "probes/toy")

    assert "no LTTng tracepoint toy:gc_ended in the target; the nearest are toy:gc_end," in \
        " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize("option, value, cause", [
    ("--allocator", "arena_alloc", "number of the size argument"),
    ("--allocator", "arena_alloc:0", "number of the size argument"),
    ("--allocator", ":1", "names no function"),
    ("--pause-probes", "func:begin", "two probes"),
    ("--pause-probes", "begin,end", "must start with"),
    ("--pause-probes", "usdt:begin,usdt:end", "a provider and a name"),
    ("--pause-probes", "usdt:a:b,usdt:a:b", "one tracepoint"),
])
def test_wrong_syntax_is_wrong_usage(target, option, value, cause):
    result = run_heaptop("stat", option, value, "-p", target.pid)

    assert result.returncode == 2
    assert option in result.stderr and cause in result.stderr
