"""Interleaved runs, medians, and ratios against a goal.

    def main():
        ns = measure("malloc and free", "ns", {"alone": alone, "heaptop": traced})
        goal("slowdown, in percent", ns.percent_over("heaptop", "alone"), at_most=2)

    run(main)

`e2e` is the harness of the end-to-end tests, whose other modules can be imported after this one.
ROUNDS and DURATION in the environment make a run shorter or steadier.
"""

import math
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))

import harness as e2e  # noqa: E402

_scratch = None
_missed = []


def seconds(default):
    """How long one run of a workload should last."""
    return float(os.environ.get("DURATION", default))


class Medians(dict):
    def __init__(self, samples):
        super().__init__({name: statistics.median(values) for name, values in samples.items()})
        self._samples = samples

    def percent_over(self, case, base):
        """The median over the rounds, each of which shares its drift between the two cases."""
        ratios = sorted(100 * (a / b - 1) for a, b in zip(self._samples[case], self._samples[base]))
        outside = max(int((len(ratios) - 1.96 * math.sqrt(len(ratios))) / 2), 0)
        print(f"  {case} over {base}: {statistics.median(ratios):+.1f}% "
              f"({ratios[outside]:+.1f} to {ratios[-1 - outside]:+.1f})", flush=True)
        return statistics.median(ratios)


def measure(title, unit, cases, rounds=5):
    """Prints and returns the median of each of `cases`, which maps names to functions.

    The cases take turns, in an order that rotates, so that drift and noise fall on all alike.
    What a case starts is killed when it returns.
    """
    names = list(cases)
    samples = {name: [] for name in names}
    for turn in range(int(os.environ.get("ROUNDS", rounds))):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            with e2e.cleanup():
                samples[name].append(cases[name]())
    medians = Medians(samples)
    print(f"\n{title}")
    for name, values in samples.items():
        print(f"  {name:<36}{medians[name]:>14,.2f} {unit}"
              f"  ({min(values):,.2f} to {max(values):,.2f}, {len(values)} runs)", flush=True)
    return medians


def goal(what, value, at_most=None, at_least=None):
    """Prints a figure, best a ratio, beside its goal. A miss makes the benchmark exit with 1."""
    if at_least is None:
        met, bound = value <= at_most, f"at most {at_most:g}"
    else:
        met, bound = value >= at_least, f"at least {at_least:g}"
    print(f"  {'met   ' if met else 'MISSED'} {what}: {value:,.3f} (goal: {bound})", flush=True)
    if not met:
        _missed.append(what)


def timed(launch, *command, attach=lambda pid: None, env=None):
    """Runs a command through `launch`, and returns its wall time without any tool's start-up."""
    process = launch("bash", "-c", 'echo ready $$; read; TIMEFORMAT="took %3R"; '
                     '{ time "$@" >/dev/null 2>&1 || echo took FAILURE; } 2>&1', "timed", *command,
                     env=env)
    attach(int(process.expect("ready")))
    process.send("")
    return float(process.expect("took"))


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def heaptrack(*command):
    return e2e.Process(e2e.tool("heaptrack"), "-o", scratch() / "trace", *command)


def scratch():
    """A new folder that lasts until the benchmark ends."""
    return Path(tempfile.mkdtemp(dir=_scratch))


def private_copy(path):
    """A copy of a library or program under the same name, for a peer to probe.

    Peers arm a file in every process that maps it, so they never get the system's own. Put the
    copy's folder in the workload's LD_LIBRARY_PATH.
    """
    return Path(shutil.copy(path, scratch()))


def bpftrace(program, *options):
    """bpftrace, once it has attached `program`, whose probes must name private copies."""
    peer = e2e.Process(e2e.tool("bpftrace"), "-B", "line", *options, "-e",
                       program + ' interval:ms:20 /!@attached/ '
                       '{ @attached = 1; printf("attached\\n"); }')
    peer.expect("attached")
    return peer


def run(*benchmarks):
    """Runs these functions, or those named in PARTS, in a PID namespace of their own; exits."""
    global _scratch
    e2e.isolate()
    with tempfile.TemporaryDirectory(prefix="heaptop-bench-") as _scratch:
        for benchmark in benchmarks:
            if benchmark.__name__ not in os.environ.get("PARTS", benchmark.__name__).split():
                continue
            try:
                with e2e.cleanup():
                    benchmark()
            except e2e.Missing as missing:
                print(f"\nskipped {benchmark.__name__}: {missing}")
    sys.exit(1 if _missed else 0)
