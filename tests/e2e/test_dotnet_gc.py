"""CoreCLR's pauses, survivors and regions against the figures of its GC class."""

import os
import shutil

import pytest

import dotnet
from dotnet import OLD_VERSIONS, VERSIONS, Dotnet
from harness import Heaptop, Process, Stat, only, workload

GENERATIONS = ["gen0", "gen1", "gen2", "loh", "poh"]
BLOCKING = [(version, mode) for version in VERSIONS + OLD_VERSIONS
            for mode in ("workstation-blocking", "server-blocking")]
CONCURRENT = [(version, mode) for version in VERSIONS + OLD_VERSIONS
              for mode in ("workstation", "server")] + [(v, "single-file") for v in VERSIONS]


class Watch:
    """`stat` and `pauses` on a target at rest, with the target's own figures at the start."""

    def __init__(self, target):
        self.target = target
        self.before = target.ask("collect", 0, 1)
        self._stat = Stat("-p", target.pid)
        self._pauses = Heaptop("pauses", "--format", "json", "-p", target.pid)

    def stop(self):
        self.after = self.target.ask("pauses")
        self.report = self._stat.report()
        self.collector = self.report.collector(self.target.pid, "coreclr")
        self.pauses = [line for line in self._pauses.json_lines() if line["gc"]]
        self.own_pause_ns = self.after["pause_ns"] - self.before["pause_ns"]

    def assert_totals(self):
        assert self.collector["accuracy"] == "exact"
        assert self.collector["pause_ns"] == self.own_pause_ns > 0
        assert self.collector["pause_ns"] == sum(pause["pause_ns"] for pause in self.pauses)
        assert self.collector["pauses"] == len(self.pauses)
        assert all(0 <= pause["stopping_ns"] <= pause["pause_ns"] for pause in self.pauses)


def regions(holder):
    return {region["name"]: region["bytes"] for region in holder["regions"]}


def generations(holder):
    return [regions(holder)[name] for name in GENERATIONS]


def kind(collector, name):
    return only(collector["kinds"], name=name)


@pytest.mark.parametrize("version, mode", BLOCKING)
def test_blocking_collections(version, mode):
    target = Dotnet.launch(version, mode)
    watch = Watch(target)
    target.ask("keep", 100_000)
    target.ask("garbage", "medium", 4000)
    target.ask("garbage", "large", 1000)
    induced = []
    for generation in 0, 1, 2, 0:
        elapsed_ns = target.ask("collect", generation, 1)["elapsed_ns"]
        induced.append((generation, elapsed_ns, target.ask("info")))
        target.ask("keep", 1000)
    watch.stop()

    watch.assert_totals()
    for generation in range(3):
        # The runtime counts a collection for every generation that it includes.
        assert (sum(kind(watch.collector, name)["pauses"] for name in GENERATIONS[generation:3]) ==
                watch.after["collections"][generation] - watch.before["collections"][generation])
    assert {"small_allocation", "large_allocation"} <= {pause["reason"] for pause in watch.pauses}
    for pause, (generation, elapsed_ns, info) in zip(watch.pauses[-4:], induced, strict=True):
        assert (pause["kind"], pause["reason"]) == (f"gen{info['generation']}", "induced")
        assert info["generation"] >= generation
        assert pause["pause_ns"] == info["pause_ns"][0] <= elapsed_ns
        assert pause["survived_bytes"] == info["survived_bytes"]
        assert generations(pause) == info["sizes"]
    assert generations(watch.collector) == info["sizes"]
    assert watch.collector["survived_bytes"] == sum(p["survived_bytes"] for p in watch.pauses)


@pytest.mark.parametrize("version, mode", CONCURRENT)
def test_background_collection_is_two_pauses(version, mode):
    target = Dotnet.launch(version, mode)
    target.ask("keep", 500_000)
    target.ask("background", 2)
    watch = Watch(target)
    infos = []
    for _ in range(3):
        target.ask("background", 1)
        infos.append(target.ask("info"))
    watch.stop()

    watch.assert_totals()
    finals = [pause for pause in watch.pauses if pause["kind"] == "gen2_background_final"]
    assert [pause["pause_ns"] for pause in finals] == [info["pause_ns"][1] for info in infos]
    assert {pause["reason"] for pause in finals} == {"induced_not_forced"}
    assert kind(watch.collector, "gen2_background_start")["pauses"] == 3
    assert (kind(watch.collector, "gen2_background_final")["survived_bytes"] ==
            sum(info["survived_bytes"] for info in infos))
    assert generations(watch.collector) == infos[-1]["sizes"]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode", ["workstation", "server"])
def test_total_under_mixed_load(version, mode):
    target = Dotnet.launch(version, mode)
    target.ask("workers", 4)
    watch = Watch(target)
    top = Heaptop("top", "--format", "json", "-i", "5ms", "-p", target.pid)
    for _ in range(4):
        target.ask("keep", 300_000)
        target.ask("allocate", "large", 300, 0, 4)
        target.ask("allocate", "small", 300_000, 0, 4)
    target.ask("collect", 2, 1)
    watch.stop()

    watch.assert_totals()
    # Young collections that interrupt a background one must not be taken for its pauses.
    steps = [pause["kind"] for pause in watch.pauses if "background" in pause["kind"]]
    assert steps == ["gen2_background_start", "gen2_background_final"] * (len(steps) // 2)
    young = {pause["reason"] for pause in watch.pauses if pause["kind"] == "gen0"}
    assert "small_allocation" in young and young <= {"small_allocation", "large_allocation"}
    assert all(pause["survived_bytes"] is not None
               for pause in watch.pauses if pause["kind"] in GENERATIONS)
    totals = [only(line["processes"])["collectors"][0]["pause_ns"] for line in top.json_lines()]
    assert totals == sorted(totals) and totals[-1] > 0


@pytest.mark.parametrize("version", VERSIONS)
def test_other_suspensions_are_counted_apart(version):
    target = Dotnet.launch(version, DOTNET_TieredCompilation=0)
    watch = Watch(target)
    elapsed_ns = target.ask("suspend", 25)["elapsed_ns"]
    watch.stop()

    assert (watch.collector["pauses"], watch.collector["pause_ns"]) == (0, 0)
    assert watch.collector["other_pauses"] == 25
    assert 0 < watch.collector["other_pause_ns"] < elapsed_ns


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode, diagnostics", [("workstation", 1), ("server", 0),
                                               ("single-file", 1)])
def test_literal_grows_nongc_alone(version, mode, diagnostics):
    target = Dotnet.launch(version, mode, DOTNET_TieredCompilation=0,
                           DOTNET_EnableDiagnostics=diagnostics)
    watch = Watch(target)
    assert target.ask("literal") == 10_000
    watch.stop()

    before, after = watch.pauses[-2:]
    # A header, a type, a length, 10,000 characters and a terminator, rounded up to 8 bytes.
    assert regions(after) == regions(before) | {"nongc": regions(before)["nongc"] + 20_024}
    assert after["survived_bytes"] == before["survived_bytes"]
    assert generations(watch.collector) == generations(after)
    assert regions(watch.collector)["nongc"] >= regions(after)["nongc"]


def test_regions_and_survivors_reach_the_metrics():
    target = Dotnet.launch(10)
    stat = Heaptop("stat", "--format", "prometheus", "-p", target.pid)
    target.ask("collect", 2, 1)
    info = target.ask("info")
    stat.stop()

    def value(*parts):
        [line] = [line for line in stat.stdout.complete()
                  if not line.startswith("#") and all(part in line for part in parts)]
        return int(line.split()[-1])

    assert [value("heaptop_heap_region_bytes", f'region="{name}"')
            for name in GENERATIONS] == info["sizes"]
    assert value("heaptop_heap_region_bytes", 'region="nongc"') > 0
    assert value("survived", 'kind="gen2"') == info["survived_bytes"]


@pytest.mark.parametrize("version", VERSIONS)
def test_standalone_collector_is_timed_by_the_probes(version):
    target = Dotnet.launch(version, "standalone")
    target.ask("keep", 1_000_000)
    watch = Watch(target)
    elapsed_ns = target.ask("collect", 2, 10)["elapsed_ns"]
    watch.stop()

    assert kind(watch.collector, "gc")["pauses"] == watch.collector["pauses"] == 10
    assert watch.own_pause_ns * 0.9 < watch.collector["pause_ns"] < elapsed_ns
    assert watch.collector["survived_bytes"] is None
    assert list(regions(watch.collector)) == ["nongc"]
    [note] = watch.report.process(target.pid)["notes"]
    assert f".NET {version}.0." in note and "standalone" in note


def damaged_copy(version, folder, old, new):
    """An installation whose libcoreclr.so has `old` replaced."""
    home = dotnet.home(version)
    shutil.copy(home / "dotnet", folder)
    shutil.copytree(home / "host", folder / "host")
    [framework] = home.glob("shared/Microsoft.NETCore.App/*")
    copy = folder / framework.relative_to(home)
    shutil.copytree(framework, copy, copy_function=os.symlink)
    library = copy / "libcoreclr.so"
    contents = library.read_bytes()
    assert old in contents and len(old) == len(new)
    library.unlink()
    library.write_bytes(contents.replace(old, new))
    return folder


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("old, new, lost", [
    (b"__tracepoints_ptrs\0", b"__tracepoints_junk\0", "pauses"),
    (b"DotNETRuntime:GCRestart", b"\xff" * 23, "pauses"),
    (b"GetAllocatedBytesForCurrentThread\0", b"GetAllocatedBytesForAnotherThread\0", "bytes"),
])
def test_damaged_runtime_loses_only_what_is_damaged(version, old, new, lost, tmp_path):
    target = Dotnet.launch(version, installed_in=damaged_copy(version, tmp_path, old, new))
    stat = Stat("-p", target.pid)
    target.ask("collect", 2, 3)
    report = stat.report()

    heap = report.heap(target.pid, "coreclr")
    collector = report.collector(target.pid, "coreclr")
    if lost == "pauses":
        assert (collector["accuracy"], collector["pauses"]) == ("unknown", None)
        assert heap["accuracy"] == "exact" and heap["bytes"] > 0
    else:
        assert (heap["accuracy"], heap["bytes"]) == ("unknown", None)
        assert (collector["accuracy"], collector["pauses"]) == ("exact", 3)
    assert generations(collector) == target.ask("info")["sizes"]
    [note] = report.process(target.pid)["notes"]
    assert f"{lost} of .NET {version}.0." in note
    target.process.finish()


def test_native_aot_is_refused_by_name():
    target = Dotnet(Process(workload("dotnet/native_aot")))
    report = Stat("-p", target.pid).report()

    assert report.heap(target.pid, "coreclr")["bytes"] is None
    assert report.collector(target.pid, "coreclr")["pauses"] is None
    [note] = report.process(target.pid)["notes"]
    assert "NativeAOT" in note and ".NET 9.0.1" in note
