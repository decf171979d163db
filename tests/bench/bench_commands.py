"""Every command: what it takes itself, and what it costs programs that nothing was tuned on."""

import json
import random
import time
from functools import partial
from pathlib import Path

from benchmark import (bpftrace, cpu_seconds, e2e, goal, heaptrack, measure, peak_mb, private_copy,
                       run, scratch, seconds, timed)
from exporter import Exporter
from jvm import Jvm
from profiles import Profiling

COMMANDS = {
    "top": partial(e2e.Heaptop, "top", "-b"),
    "stat": e2e.Stat,
    "pauses": partial(e2e.Heaptop, "pauses"),
    "profile": Profiling,
    "serve": Exporter,
}


def own_cost(title, pid):
    print(f"\n{title}: ms to be ready, percent of a core, peak MB, ms to end")
    for name, start in COMMANDS.items():
        began = time.perf_counter()
        heaptop = start("-p", pid)
        ready = time.perf_counter()
        cpu_before = cpu_seconds(heaptop.pid)
        time.sleep(seconds(5))
        percent = 100 * (cpu_seconds(heaptop.pid) - cpu_before) / seconds(5)
        megabytes = peak_mb(heaptop.pid)
        stopped = time.perf_counter()
        heaptop.stop()
        print(f"  {name:<8}{1000 * (ready - began):>6.0f}{percent:>6.1f}{megabytes:>6.0f}"
              f"{1000 * (time.perf_counter() - stopped):>6.0f}", flush=True)
    began = time.perf_counter()
    assert e2e.run_heaptop("check", "-p", pid).returncode == 0
    print(f"  {'check':<8}{1000 * (time.perf_counter() - began):>6.0f}")


def small_target():
    own_cost("sleep", e2e.Process("sleep", "1000").pid)


def large_target():
    target = Jvm.launch()
    for _ in range(2000):
        target.ask("thread", "worker")
    target.process.send(f"churn {10**7}")
    own_cost("a busy JVM with 2,000 threads", target.pid)


def compare(title, *command, peers=True):
    def attached(start):
        return lambda: timed(e2e.Process, *command, attach=lambda pid: start("-p", pid))

    def started(start):
        return lambda: timed(partial(start, "--"), *command)

    cases = {f"{name} -p": attached(start) for name, start in COMMANDS.items()}
    cases |= {f"{name} --": started(COMMANDS[name]) for name in ("stat", "profile")}
    timed(e2e.Process, *command)
    wall = measure(title, "s", {"alone": lambda: timed(e2e.Process, *command)} | cases)
    for name in cases:
        goal(f"{name}: slowdown, in percent", wall.percent_over(name, "alone"),
             at_most=5 if name.startswith("profile") else 2)
    if not peers:
        return
    # One run of each, as they are slow. heaptrack does not follow the timing shell's child.
    began = time.perf_counter()
    heaptrack(*command).finish()
    print(f"  heaptrack: {100 * ((time.perf_counter() - began) / wall['alone'] - 1):+.0f}%")
    libc = private_copy("/lib/x86_64-linux-gnu/libc.so.6")
    bpftrace(f"uprobe:{libc}:malloc {{ @bytes[tid] = sum(arg0); }}")
    took = timed(e2e.Process, "env", f"LD_LIBRARY_PATH={libc.parent}", *command)
    print(f"  bpftrace: {100 * (took / wall['alone'] - 1):+.0f}%")


def jq():
    numbers = random.Random(1)
    orders = scratch() / "orders.json"
    orders.write_text(json.dumps([
        {"shop": f"shop {numbers.randrange(500)}", "prices": numbers.sample(range(1000), 5)}
        for _ in range(200_000)]))
    compare("jq", e2e.tool("jq"), "group_by(.shop) | map(map(.prices | add) | max) | max", orders)


def perl():
    compare("Perl's podchecker", e2e.tool("perl"), "-MPod::Checker", "-e",
            "podchecker($_, '/dev/null') for glob '/usr/share/perl/*.*.*/{*,*/*}.pm'")


def ruby():
    [sources] = Path("/usr/lib/ruby").glob("[0-9]*/net")
    compare("Ruby's rdoc", e2e.tool("rdoc"), "--dry-run", "--quiet", "-o", scratch() / "doc",
            sources)


def go():
    sources = Path(e2e.tool("gofmt")).resolve().parents[1] / "src"
    compare("gofmt", "env", "GOMAXPROCS=1", e2e.tool("gofmt"), "-l", sources / "net",
            sources / "crypto", peers=False)


run(small_target, large_target, jq, perl, ruby, go)
