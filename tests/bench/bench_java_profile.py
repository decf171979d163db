"""What a Java profile costs, and how far it is off in the cases that no test bounds."""

import collections
import os
import statistics
import subprocess
import time
import zipfile

from benchmark import cpu_seconds, e2e, goal, measure, run, scratch, timed
from java_sites import ORDERS, PAIRS, SETTINGS, TLABS, Sites, share_errors
from profiles import Profiling


def compile_java_util(jdk, archive, package, *options, rounds):
    folder = scratch()
    with zipfile.ZipFile(e2e.runtime(jdk, archive)) as sources:
        sources.extractall(folder, [name for name in sources.namelist()
                                    if name.startswith(package)])
    command = [e2e.runtime(jdk, "bin/javac"), "-nowarn", "-d", scratch(),
               *(option.format(folder) for option in options), *folder.rglob("*.java")]
    subprocess.run(command, check=True, capture_output=True)

    own_shares = []

    def profiled():
        """heaptop's own CPU time is far steadier than a ratio of wall times."""
        runs, before = [], []

        def launch(*command, env):
            runs.append(Profiling("--", *command, env=env))
            return runs[0]

        took = timed(launch, *command, attach=lambda _: before.append(cpu_seconds(runs[0].pid)))
        own_shares.append(100 * (cpu_seconds(runs[0].pid) - before[0]) / took / os.cpu_count())
        return took

    wall = measure(f"javac of {jdk} compiling java.util", "s", {
        "alone": lambda: timed(e2e.Process, *command),
        "heaptop profile --": profiled,
    }, rounds=rounds)
    print(f"  heaptop's own share of the CPUs: {statistics.median(own_shares):.1f}%")
    goal("slowdown, in percent", wall.percent_over("heaptop profile --", "alone"), at_most=5)


def javac():
    compile_java_util("jdk21", "lib/jvm/lib/src.zip", "java.base/java/util/",
                      "--patch-module=java.base={}/java.base", rounds=21)


def javac_of_jdk8():
    compile_java_util("jdk8", "src.zip", "java/util/", "-XDignore.symbol.file", rounds=15)


def loop_slowdown(title, job, *flags, rounds, jdk="system"):
    """In percent. One JVM serves every run, so that differences between compilations cancel."""
    target = Sites(jdk, "-Xmx1g", *flags)
    target.ask("warm-up", job)

    def took(profiled):
        if profiled:
            Profiling("-p", target.pid)
        start = time.monotonic()
        target.ask("loop", job)
        return time.monotonic() - start

    wall = measure(title, "s", {"alone": lambda: took(False),
                                "heaptop profile -p": lambda: took(True)}, rounds=rounds)
    return wall.percent_over("heaptop profile -p", "alone")


def allocation_loop():
    goal("slowdown, in percent", loop_slowdown(
        "a loop that only allocates, 8 GB", f"mix random 8192 {PAIRS['types']}", rounds=9),
        at_most=5)


def floods_of_events():
    for title, job, flags in [
        ("TLABs of 64 KB", "mix interleaved 4096 small:32:128", TLABS["fixed"]),
        ("arrays of 60 KB, in default TLABs", "mix interleaved 65536 bytes:60000:1", []),
    ]:
        with e2e.cleanup():
            slowdown = loop_slowdown(f"a loop that only allocates: {title}", job, *flags, rounds=1)
        print(f"  slowdown: {slowdown:.0f}%")


def breakpoints_of_jdk8():
    for title, job in [("a loop that only allocates, 8 GB", f"mix random 8192 {PAIRS['types']}"),
                       ("two threads that only wake each other", "handoffs 150000")]:
        with e2e.cleanup():
            goal("slowdown, in percent", loop_slowdown(f"JDK 8: {title}", job, rounds=7, jdk=8),
                 at_most=5)


def worst_errors(target, jobs):
    return {name: max(map(abs, share_errors(truth, samples, "method")))
            for name, (truth, samples) in target.profile(jobs).items()}


def print_errors(title, errors):
    print(f"\n{title}: points off 50%")
    for case, values in errors.items():
        print(f"  {case:<24}median {statistics.median(values):5.1f}, worst {max(values):5.1f}"
              f"  ({len(values)} runs)")


def twin_sites():
    """Walks cannot tell these apart, so the events alone divide their bytes."""
    twins = ["bytes:64:1 twin:64:1", "bytes:64:100 twin:64:100", "bytes:80:7 twin:112:5",
             "bytes:4096:1 twin:4096:1"]
    errors = collections.defaultdict(list)
    for setting in [setting for setting in SETTINGS if setting.mode == "compiled"]:
        with e2e.cleanup():
            target = Sites.with_setting(setting)
            for sites in twins:
                jobs = {order: f"mix {order} {setting.megabytes} {sites}" for order in ORDERS}
                found = worst_errors(target, jobs)
                flooded = any("within the budget" in note for note in target.whole.comments)
                for order, error in found.items():
                    errors[order + flooded * ", in windows"].append(error)
    print_errors("two equal sites of one type and size class", errors)


run(javac, javac_of_jdk8, allocation_loop, floods_of_events, breakpoints_of_jdk8, twin_sites)
