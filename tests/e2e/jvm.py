"""Drives tests/workloads/java, whose Workload.java lists the commands, and reads a JVM's log."""

import json
import re
from collections import namedtuple
from pathlib import Path

from harness import Process, runtime, tool, workload

Safepoint = namedtuple("Safepoint", "name gc ns stopping_ns")

# The names that HotSpot's collectors give their operations. X is the older ZGC.
_GC_OPERATION = re.compile(r"Gen|Serial|Parallel|G1|CGC_|Shenandoah|CollectForMetadata"
                           r"|[XZ](Mark|Relocate|Verify)")


def java(jdk):
    """`jdk` is a version, "system", or the system's "stripped", or "bare" of USDT probes too."""
    if jdk == "system":
        return tool("java")
    if jdk in ("stripped", "bare"):
        return workload(f"java/jdk-{jdk}/bin/java")
    return runtime(f"jdk{jdk}", "bin/java")


def command(jdk, collector, *flags):
    return [java(jdk), f"-XX:+Use{collector}GC", "-Xms128m", "-Xmx128m", *flags,
            "-cp", workload("java"), "Workload"]


def log_flags(jdk, path):
    """Flags to log every safepoint, and to leave out those that come by the clock."""
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"]
    if jdk in (8, 11):
        flags.append("-XX:-UseBiasedLocking")
    if jdk == 8:
        return flags + ["-XX:+PrintGCApplicationStoppedTime", f"-Xloggc:{path}"]
    return flags + [f"-Xlog:safepoint:file={path}"]


def read_log(path):
    """Every safepoint in the log. JDK 8 names none, but logs a collection just before."""
    safepoints, name, collected = [], None, False
    for line in Path(path).read_text().splitlines():
        if match := re.search(r'Safepoint "(\w+)".*Reaching safepoint: (\d+).*Total: (\d+)', line):
            name, stopping_ns, ns = match[1], int(match[2]), int(match[3])
        elif match := re.search(r"stopped: ([\d.]+) seconds.* took: ([\d.]+)", line):
            ns, stopping_ns = (round(float(seconds) * 1e9) for seconds in match.groups())
        else:
            if match := re.search(r"Entering safepoint region: (\w+)", line):
                name = match[1]
            collected |= bool(re.search(r"\[(Full )?GC (?!concurrent)", line))
            continue
        gc = bool(_GC_OPERATION.match(name)) if name else collected
        safepoints.append(Safepoint(name, gc, ns, stopping_ns))
        name, collected = None, False
    return safepoints


class Jvm:
    """`process` is the JVM, or a heaptop that runs it as its command."""

    def __init__(self, process):
        self.process = process
        self.pid = int(process.expect("ready"))

    @classmethod
    def launch(cls, jdk="system", collector="G1", *flags):
        return cls(Process(*command(jdk, collector, *flags)))

    def ask(self, *words):
        return json.loads(self.process.ask(" ".join(str(word) for word in words)))

    def allocate(self, tid, size):
        """Has a worker allocate about `size` bytes, and returns the JVM's count for it after."""
        self.ask("start", tid, size)
        return self.ask("bytes", tid)
