"""Go profiles, from spans and from the runtime's own sampler: shares, totals and stacks."""

from contextlib import suppress
from pathlib import Path

import pytest

from harness import ROOT, Process, Stat, runtime, wait_until
from languages import Workload, go, versions
from profiles import CUT_STACK, NO_STACK, Profiling

RELEASES = versions("go", "go", "go1.21", "go1.26")
SOURCE = ROOT / "tests/workloads/go_sites/sites.go"
FEW_COLLECTIONS = {"GOGC": 800}


def attach(release, kind, *options):
    target = Process(*go(release, kind), env=FEW_COLLECTIONS)
    target.expect("ready")
    return target, Profiling(*options, "-p", target.pid)


def share(profile, site, other):
    first, second = (profile.within(f"main.{name}").bytes for name in (site, other))
    print(f"{site}: {first / (first + second):.2%}; {profile.comments}")
    return first / (first + second)


def links_of(run):
    count = 0
    for descriptor in Path(f"/proc/{run.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += "link" in descriptor.readlink().name
    return count


def line_of(function):
    [number] = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if line.endswith(f"// line of {function}")]
    return number


@pytest.mark.parametrize("release, kind, order", [
    ("go", "sites", "interleaved"), ("go1.26", "sites", "phased"), ("go1.21", "sites", "shuffled"),
    ("go1.26", "sites-pprof", "interleaved"), ("go", "sites-pprof", "phased"),
])
def test_equal_sites(release, kind, order):
    target, run = attach(release, kind)
    stat = Stat("-p", target.pid)
    allocated = sum(int(target.ask(f"{order} 64")) for _ in range(32))
    profile = run.profile()

    assert share(profile, "smallSite", "largeSite") == pytest.approx(0.5, abs=0.03)
    assert profile.bytes == pytest.approx(allocated, rel=0.001)
    assert profile.bytes == pytest.approx(stat.report().heap(target.pid, "go")["bytes"], rel=0.001)
    assert profile.within(NO_STACK).bytes < 0.01 * allocated
    assert any("by spans" in note for note in profile.comments) == (kind == "sites")
    for site, size in ("main.smallSite", 64), ("main.largeSite", 65536):
        assert profile.within(site).objects == pytest.approx(profile.within(site).bytes / size,
                                                             rel=0.01)


@pytest.mark.parametrize("release", RELEASES)
def test_phases_too_short_for_a_window(release):
    target, run = attach(release, "sites")
    target.ask("small 1024")
    large = int(target.ask("large 64"))
    medium = int(target.ask("inlined 64"))
    profile = run.profile()

    for site, allocated, size in ("main.largeSite", large, 65536), ("main.host", medium, 1024):
        assert profile.within(site).bytes == pytest.approx(allocated, rel=0.03)
        assert profile.within(site).objects == pytest.approx(allocated / size, rel=0.03)


@pytest.mark.parametrize("release", RELEASES)
def test_constant_collections_end_the_steady_probe(release):
    target, run = attach(release, "sites-pprof")
    attached = links_of(run)

    wait_until(lambda: target.ask("collect 8") and links_of(run) < attached, "a link to close")
    run.profile()


def test_the_runtime_of_a_plugin_is_left_alone():
    target = Workload(*go("go1.26", "host"))
    run = Profiling("--exact", "-p", target.pid)
    target.do("run", 1_000_000)
    profile = run.profile().where(heap="go")

    assert profile.within(NO_STACK).bytes < 0.02 * profile.bytes
    assert any(name.startswith("main.") for name in profile.largest().functions)


def test_a_profile_guided_build(tmp_path):
    """Go's compiler is one. Its strings take a copy of refill() that is inlined in nextFree()."""
    [compiler] = runtime("go1.26").glob("go/pkg/tool/*/compile")
    count, size = 4000, 4096
    source = tmp_path / "texts.go"
    source.write_text("package p\n" + "".join(f'const c{n} = "{n:{size - 2}}"\n'
                                              for n in range(count)))
    run = Profiling("--exact", "--", compiler, "-p", "p", "-o", tmp_path / "out.a", source)
    literals = run.profile_at_exit().within("cmd/compile/internal/syntax.(*scanner).setLit")

    assert literals.bytes == pytest.approx(count * size, rel=0.1)


def test_sites_in_lockstep_in_one_size_class():
    target, run = attach("go1.26", "sites-pprof")
    target.ask("lockstep 2048")

    assert share(run.profile(), "smallSite", "twinSite") == pytest.approx(0.5, abs=0.03)


def test_a_calm_time_weighs_no_more_than_a_hot_one():
    """The calm site is seen all the time, and the hot one, of the same size class, in windows."""
    target, run = attach("go1.26", "sites")
    calm = int(target.ask("calm 32"))
    target.ask("small 1024")
    profile = run.profile()

    assert profile.within("main.twinSite").bytes == pytest.approx(calm, rel=0.1)
    assert profile.within("main.smallSite").bytes == pytest.approx(1 << 30, rel=0.01)


def test_a_program_that_has_turned_its_sampler_off():
    target = Process(*go("go1.26", "sites-pprof"), env=FEW_COLLECTIONS)
    target.expect("ready")
    target.ask("small 2")
    target.ask("off 0")
    run = Profiling("-p", target.pid)
    target.ask("interleaved 512")

    assert share(run.profile(), "smallSite", "largeSite") == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("release, kind", [
    *((release, kind) for release in RELEASES for kind in ("sites", "sites-pprof")),
    ("go", "sites-cgo"),
])
def test_stacks_of_a_command(release, kind):
    run = Profiling("--exact", "--", *go(release, kind), env=FEW_COLLECTIONS)
    run.expect("ready")
    allocated = int(run.ask("inlined 256"))
    run.ask("deep 32")
    profile = run.profile_at_exit().where(heap="go")
    inlined, deep = profile.within("main.host"), profile.within("main.recurse").largest()

    assert inlined.bytes == pytest.approx(allocated, rel=0.1)
    assert [(function, Path(file).name, line) for function, file, line
            in inlined.largest().frames[:3]] == [
        (f"main.{name}", SOURCE.name, line_of(name))
        for name in ("inlinedLeaf", "inlinedMiddle", "host")]
    assert inlined.largest().functions[-2:] == ["main.main", "runtime.main"]
    assert deep.functions[0] == "main.largeSite" and deep.functions[-1] == CUT_STACK
    assert set(deep.functions[1:-1]) == {"main.recurse"} and len(deep.functions) > 240
