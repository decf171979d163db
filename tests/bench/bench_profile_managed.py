"""What a profile costs Go and .NET programs: loops that only allocate, and real compilers."""

import os
import subprocess
import time

from harness import e2e, goal, measure, run, scratch, seconds
from e2e.dotnet import ENVIRONMENT, home
from e2e.languages import go
from e2e.profiles import Profiling

DOTNET_DEFAULTS = ENVIRONMENT | {"DOTNET_GCgen0size": 0}
SETTLE_SECONDS = 0.5


def loop(title, command, step, env):
    """Returns MB/s, alone and profiled. One process serves every run."""
    target = e2e.Process(*command, env=env)
    target.expect("ready")

    def rate(profiled):
        profiling = Profiling("-p", target.pid) if profiled else None
        time.sleep(SETTLE_SECONDS)
        start, allocated = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < seconds(3):
            allocated += int(target.ask(step))
        if profiling:
            profiling.stop()
        return allocated / elapsed / 1e6

    rates = measure(title, "MB/s", {"alone": lambda: rate(False), "profile": lambda: rate(True)})
    return rates["alone"], rates["profile"]


def go_loops():
    for kind, title in ("sites", "spans"), ("sites-pprof", "its own sampler"):
        alone, profiled = loop(f"Go 1.26, only allocating, by {title}", go("go1.26", kind),
                               "interleaved 32", {"GOGC": 800})
        goal("slowdown, in percent", 100 * (alone / profiled - 1), at_most=5)


def dotnet_loops():
    """The runtime fixes the rate of its events, so their cost is by the byte, and has no budget."""
    for version in 8, 9, 10:
        command = [home(version) / "dotnet", e2e.workload(f"dotnet{version}/sites.dll")]
        alone, profiled = loop(f".NET {version}, only allocating", command, "small 1000",
                               DOTNET_DEFAULTS)
        print(f"  {1e6 / profiled - 1e6 / alone:.0f} µs for each MB allocated")
        goal("slowdown, in percent", 100 * (alone / profiled - 1), at_most=5)


def compiler(title, command, env):
    def took(launch):
        process = launch("bash", "-c", 'echo ready; read; "$@" >&2; echo done $?', "timed",
                         *command, env=env)
        process.expect("ready")
        start = time.monotonic()
        assert process.ask("") == "done 0", process.describe()
        return time.monotonic() - start

    wall = measure(title, "s", {
        "alone": lambda: took(e2e.Process),
        "profile": lambda: took(lambda *words, env: Profiling("--", *words, env=env)),
    })
    goal("slowdown, in percent", 100 * (wall["profile"] / wall["alone"] - 1), at_most=5)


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


run(go_loops, dotnet_loops, go_compiler, csharp_compilers)
