"""What a profile costs Go and .NET programs: loops that only allocate, and real programs."""

import contextlib
import os
import socket
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from benchmark import e2e, goal, measure, run, scratch, seconds, timed
from dotnet import ENVIRONMENT, home
from exporter import get
from languages import go
from profiles import Profiling

DOTNET_DEFAULTS = ENVIRONMENT | {"DOTNET_GCgen0size": 0}
SETTLE_SECONDS = 0.5


def start(command, env):
    target = e2e.Process(*command, env=env)
    target.expect("ready")
    return target


def throughput(title, unit, pid, work):
    """`work` returns how much it did. One process serves every run."""
    def rate(profiled):
        profiling = Profiling("-p", pid) if profiled else None
        time.sleep(SETTLE_SECONDS)
        begin, done = time.monotonic(), 0
        while (elapsed := time.monotonic() - begin) < seconds(2):
            done += work()
        if profiling:
            profiling.stop()
        return done / elapsed

    rates = measure(title, unit, {"alone": lambda: rate(False), "profile": lambda: rate(True)})
    goal("slowdown, in percent", rates.percent_over("alone", "profile"), at_most=5)


def go_loops():
    for kind, title in ("sites", "spans"), ("sites-pprof", "its own sampler"):
        target = start(go("go1.26", kind), {"GOGC": 800})
        throughput(f"Go 1.26, only allocating, by {title}", "MB/s", target.pid,
                   lambda: int(target.ask("interleaved 32")) / 1e6)


def prometheus():
    """The query needs no data: it makes up 10,000 points."""
    folder = scratch()
    (folder / "empty.yml").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = e2e.Process(e2e.tool("prometheus"), f"--web.listen-address=127.0.0.1:{port}",
                         f"--config.file={folder}/empty.yml", f"--storage.tsdb.path={folder}")

    def query():
        with contextlib.suppress(ConnectionError):
            return get(port, "/api/v1/query_range?query=sum(vector(time()))"
                             "&start=0&end=10000&step=1")[0] == 200

    e2e.wait_until(query, "Prometheus")
    throughput("Prometheus answering queries", "a second", server.pid, query)


def dotnet_sites(version):
    return start([home(version) / "dotnet", e2e.workload(f"dotnet{version}/sites.dll")],
                 DOTNET_DEFAULTS)


def dotnet_slowdown(version, kind):
    """A whole run against its own gaps, in which no event fires: drift then falls on both alike."""
    target, step = dotnet_sites(version), f"{kind} 300"
    target.ask(step)
    Profiling("-p", target.pid)
    time.sleep(SETTLE_SECONDS)
    descriptors = Path(f"/proc/{target.pid}/fd")
    with_events = len(os.listdir(descriptors))
    steps, in_gaps, end = [], [], time.monotonic() + seconds(10)
    while (begin := time.monotonic()) < end:
        target.ask(step)
        steps.append(time.monotonic() - begin)
        if len(os.listdir(descriptors)) < with_events:
            in_gaps.append(steps[-1])
    return 100 * (statistics.mean(steps) / statistics.mean(in_gaps) - 1)


def dotnet_loops():
    slowdowns = measure("Slowdown of a loop that only allocates", "%", {
        f".NET {version}, {kind} objects": partial(dotnet_slowdown, version, kind)
        for version, kind in [(8, "small"), (10, "small"), (10, "large")]}, rounds=3)
    goal("the worst, in percent", max(slowdowns.values()), at_most=5)


def dotnet_phase_error(units):
    target = dotnet_sites(10)
    profiling = Profiling("-p", target.pid)
    time.sleep(SETTLE_SECONDS)
    allocated, end = 0, time.monotonic() + seconds(10)
    while time.monotonic() < end:
        allocated += int(target.ask(f"phased {units}"))
    return abs(100 * profiling.profile().within("Shop.Sites.SmallSite").bytes / allocated - 50)


def dotnet_phases():
    errors = measure(".NET 10 with gaps: error in the shares of two equal sites", "points", {
        f"phases of {units // 16} MiB": partial(dotnet_phase_error, units)
        for units in (1024, 4096, 16384)}, rounds=1)
    goal("the worst, in points", max(errors.values()), at_most=3)


def compiler(title, command, env):
    wall = measure(title, "s", {
        "alone": lambda: timed(e2e.Process, *command, env=env),
        "profile": lambda: timed(partial(Profiling, "--"), *command, env=env),
    })
    goal("slowdown, in percent", wall.percent_over("profile", "alone"), at_most=5)


def go_compiler():
    program = e2e.runtime("go1.26", "bin/go")
    env = {"GOCACHE": str(scratch()), "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    subprocess.run([program, "build", "runtime"], env=os.environ | env, check=True)
    # A flag that is new each time keeps the cache from answering.
    build = 'exec "$0" build -gcflags="runtime=-D=$$$RANDOM" runtime'
    compiler("Go 1.26 compiling its runtime", ["bash", "-c", build, program], env)


def csharp_compilers():
    folder = scratch()
    source = (e2e.ROOT / "tests/workloads/dotnet_sites/Sites.cs").read_text()
    for number in range(100):
        (folder / f"{number}.cs").write_text(source.replace("Shop;", f"Shop{number};"))
    for version in 8, 10:
        [csc] = home(version).glob("sdk/*/Roslyn/bincore/csc.dll")
        references = home(version).glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
        compiler(f"csc on .NET {version}, 100 files",
                 [home(version) / "dotnet", csc, "-nologo", "-warn:0", "-target:library",
                  f"-out:{folder}/out.dll", *(f"-r:{path}" for path in references),
                  *folder.glob("*.cs")], DOTNET_DEFAULTS)


run(go_loops, prometheus, go_compiler, dotnet_loops, dotnet_phases, csharp_compilers)
