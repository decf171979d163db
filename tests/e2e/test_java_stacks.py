"""Java frames and class names, against the JVM's own stack traces."""

import signal
import subprocess

import pytest

from harness import wait_until
from java_sites import Sites
from profiles import CUT_STACK, NO_STACK, Frame, Profiling

# JDK 8 gives an event for each TLAB of C1's code only with G1.
SMALL_TLABS = ["-XX:+UseG1GC", "-Xmx128m", "-XX:-ResizeTLAB", "-XX:TLABSize=64k"]
# -Xbatch waits for each compilation, so which code runs does not depend on timing.
TIERS = {
    "interpreter": ["-Xint"],
    "c1": ["-Xbatch", "-XX:TieredStopAtLevel=1"],
    "c2": ["-Xbatch", "-XX:-TieredCompilation"],
}


def visible(frames):
    """As in a Java stack trace, which hides a lambda's class and some frames of the runtime."""
    return [frame for frame in frames if "$$Lambda" not in frame.function and
            frame.function != "java.lang.Thread.runWith"]


def as_frames(trace):
    return [Frame(function, file, max(line, 0)) for function, file, line in trace]


@pytest.mark.parametrize("jdk, tier", [
    (8, "interpreter"), (8, "c2"), (11, "c2"), ("system", "c1"), ("system", "c2"), (21, "c2"),
    (25, "interpreter"), (25, "c1"), (25, "c2"),
])
def test_stacks_equal_the_jvms_own(jdk, tier):
    """Every method, file and line, through inlining, calls from the JVM and deoptimization."""
    shapes = ["plain", "initializer", "deoptimized", "300"]
    results = Sites(jdk, *SMALL_TLABS, *TIERS[tier]).profile(
        {shape: f"trace {shape} 48" for shape in shapes}, warm_up=False)
    for shape, (trace, samples) in results.items():
        floats = samples.of_type("float[]")
        assert floats.bytes == pytest.approx(48 * 1040 << 10, rel=0.02), shape
        for sample in floats:
            assert visible(sample.frames) == as_frames(trace), shape


def test_a_stack_too_deep_is_marked_as_cut():
    _, samples = Sites("system", *SMALL_TLABS, "-Xint").profile({"deep": "trace 5000 8"})["deep"]
    functions = samples.largest().functions
    assert functions[:5] == ["Traces.leaf", "Traces.middle", "Traces.outer", "Traces.loop",
                             "Traces.recurse"]
    assert len(functions) > 1000 and functions[-1] == CUT_STACK


def test_a_virtual_thread_shows_above_its_carrier():
    target = Sites(25, *SMALL_TLABS)
    trace, _ = target.profile({"starter": "trace virtual 64"})["starter"]
    sample = target.whole.of_type("float[]").largest()
    assert sample.frames[:4] == as_frames(trace)[:4]
    assert "java.lang.VirtualThread.runContinuation" in sample.functions
    assert CUT_STACK not in sample.functions


def test_names_are_spelled_as_in_java():
    _, samples = Sites("system", *SMALL_TLABS).profile({"names": "trace names 64"})["names"]
    for name in ["java.lang.String[][]", "int[][][]", "Traces$Base[]"]:
        assert samples.of_type(name).bytes / samples.bytes == pytest.approx(1 / 3, abs=0.02)
    assert samples.within("Traces.größe𐐀").bytes > 0.3 * samples.bytes


def test_a_class_in_the_place_of_an_unloaded_one_has_its_own_name():
    target = Sites("system", *SMALL_TLABS)
    _, samples = target.profile({"unload": "trace unload 128"}, warm_up=False)["unload"]
    for copy in range(10, 14):
        own = samples.within(f"Traces$Copy{copy}.call")
        assert {sample.type for sample in own} == {f"Traces$Copy{copy}[]"}
        assert own.bytes / samples.bytes == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("jdk", [8, 11, "system", 21, 25])
def test_a_class_unloaded_before_it_is_read_gets_no_other_name(jdk):
    target = Sites(jdk, *SMALL_TLABS)
    run = Profiling("-p", target.pid)
    run.signal(signal.SIGSTOP)
    target.ask("unload", "trace unload 4")
    run.signal(signal.SIGCONT)
    samples = run.profile().where(thread="unload", heap="hotspot")
    assert samples.bytes > 4 << 20
    for copy in range(10, 14):
        name = f"Traces$Copy{copy}"
        assert {sample.type for sample in samples.within(f"{name}.call")} <= {f"{name}[]", None}
        assert samples.of_type(f"{name}[]").bytes < 0.27 * samples.bytes
        assert samples.within(f"{name}.call").bytes < 0.27 * samples.bytes


def test_a_command_is_profiled_to_its_exit():
    run = Profiling("--", *Sites.command(21, *SMALL_TLABS))
    run.expect("ready")
    run.send("worker trace plain 256")
    samples = run.profile_at_exit().where(heap="hotspot")
    assert samples.within("Traces.leaf").bytes == pytest.approx(256 * 1040 << 10, rel=0.02)


@pytest.mark.parametrize("jdk, flags, reason", [
    ("stripped", [], "has no symbol table"),
    ("system", ["-XX:-UseTLAB"], "-XX:-UseTLAB"),
])
def test_a_jvm_that_cannot_be_sampled_has_its_bytes_and_a_reason(jdk, flags, reason):
    target = Sites(jdk, *flags)
    _, samples = target.profile({"worker": "trace plain 32"})["worker"]
    assert {tuple(sample.functions) for sample in samples} == {(NO_STACK,)}
    assert samples.bytes == pytest.approx(32 * 1040 << 10, rel=0.02)
    assert any(reason in note for note in target.whole.comments)


def test_a_jvm_without_tlabs_keeps_no_probe_on_its_allocations():
    def probed(flag):
        target = Sites("system", flag)
        library = next(line.split() for line in open(f"/proc/{target.pid}/maps")
                       if line.endswith("libjvm.so\n"))
        symbols = subprocess.check_output(["nm", "-S", library[-1]], text=True).splitlines()
        address, size = next(line.split()[:2] for line in symbols
                             if " _ZN11AllocTracer28send_allocation_outside_tlab" in line)

        def code():
            with open(f"/proc/{target.pid}/mem", "rb") as memory:
                memory.seek(int(library[0].split("-")[0], 16) + int(address, 16))
                return memory.read(int(size, 16))

        original = code()
        Profiling("-p", target.pid)
        return lambda: code() != original

    assert probed("-XX:+UseTLAB")()
    still_probed = probed("-XX:-UseTLAB")
    wait_until(lambda: not still_probed(), "the probe to go")


def test_live_objects_are_said_to_be_unknown():
    target = Sites("system")
    notes = Profiling("--live", "-p", target.pid).profile().comments
    assert any("Java objects are still allocated is unknown" in note for note in notes)
