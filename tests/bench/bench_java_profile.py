"""What a Java profile costs, and how far it is off for sites of one type and size class."""

import statistics
import subprocess
import time
import zipfile

from harness import e2e, goal, measure, run, scratch
from e2e.java_sites import ORDERS, PAIRS, SETTINGS, Sites, share_errors
from e2e.profiles import Profiling


def javac():
    folder = scratch()
    with zipfile.ZipFile(e2e.runtime("jdk21", "lib/jvm/lib/src.zip")) as sources:
        sources.extractall(folder, [name for name in sources.namelist()
                                    if name.startswith("java.base/java/util/")])
    command = [e2e.runtime("jdk21", "bin/javac"), "-nowarn", "-d", folder / "classes",
               f"--patch-module=java.base={folder / 'java.base'}", *folder.rglob("*.java")]
    # Waits for a line, so that heaptop's start-up is not counted.
    timed = ["bash", "-c", 'echo ready; read; TIMEFORMAT="took %3R"; { time "$@"; } 2>&1', "timed"]
    subprocess.run(command, check=True, capture_output=True)

    def took(process):
        process.expect("ready")
        process.send("")
        return float(process.expect("took"))

    wall = measure("javac compiling java.util", "s", {
        "alone": lambda: took(e2e.Process(*timed, *command)),
        "heaptop profile --": lambda: took(Profiling("--", *timed, *command)),
    }, rounds=7)
    goal("slowdown, in percent", 100 * (wall["heaptop profile --"] / wall["alone"] - 1), at_most=5)


def allocation_loop():
    # One JVM serves every run, so that differences between compilations do not count.
    target = Sites("system")
    job = f"mix random 8192 {PAIRS['types']}"
    target.ask("warm-up", job)

    def took(profiled):
        if profiled:
            Profiling("-p", target.pid)
        start = time.monotonic()
        target.ask("loop", job)
        return time.monotonic() - start

    wall = measure("a loop that only allocates, 8 GB", "s",
                   {"alone": lambda: took(False), "heaptop profile -p": lambda: took(True)},
                   rounds=9)
    goal("slowdown, in percent", 100 * (wall["heaptop profile -p"] / wall["alone"] - 1), at_most=5)


def twin_sites():
    """Walks cannot tell these apart, so the events alone divide their bytes."""
    twins = ["bytes:64:1 twin:64:1", "bytes:64:100 twin:64:100", "bytes:80:7 twin:112:5",
             "bytes:4096:1 twin:4096:1"]
    errors = {order: [] for order in ORDERS}
    for setting in [setting for setting in SETTINGS if setting.mode == "compiled"]:
        jobs = {f"{order[:5]}-{number}": f"mix {order} {setting.megabytes} {sites}"
                for order in ORDERS for number, sites in enumerate(twins)}
        with e2e.cleanup():
            results = Sites.with_setting(setting).profile(jobs)
        for name, (truth, samples) in results.items():
            errors[jobs[name].split()[1]].append(max(map(abs, share_errors(truth, samples,
                                                                           "method"))))
    print("\ntwo equal sites of one type and size class: points off 50%")
    for order, values in errors.items():
        print(f"  {order:<14}median {statistics.median(values):5.1f}, worst {max(values):5.1f}"
              f"  ({len(values)} runs)")


run(javac, allocation_loop, twin_sites)
