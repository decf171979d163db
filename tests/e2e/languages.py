"""The workloads in Go, JavaScript, Python and Ruby, and how to compare heaptop with their totals.

EXTRA_RUNTIMES="go1.24 node22" adds those folders of .runtimes to the versions that are tested.
"""

import json
import os

from harness import ROOT, Process, Stat, runtime, tool, workload

SCRIPTS = ROOT / "tests/workloads/scripts"
SYSTEM_PYTHON = "/usr/bin/python3"

# Two clocks only agree if other programs do not take the processor between their readings.
UNDISTURBED = ["chrt", "--rr", "1"]


def versions(language, *standard):
    extra = os.environ.get("EXTRA_RUNTIMES", "").split()
    return [*standard, *(name for name in extra if name.startswith(language))]


def go(release, kind="stripped"):
    if release != "go":
        runtime(release)
    return [workload(f"{release}/{kind}")]


def node(version):
    return [runtime(version, "bin/node"), "--expose-gc", SCRIPTS / "workload.js"]


def python(version):
    if version == "python":
        program = SYSTEM_PYTHON
    elif version == "python-bare":
        program = workload("python-bare/python3")
    else:
        program = runtime(version, "bin/python3")
    return [program, SCRIPTS / "workload.py"]


def ruby(version):
    program = tool("ruby") if version == "ruby" else runtime(version, "bin/ruby")
    return [program, SCRIPTS / "workload.rb"]


class Workload(Process):
    def __init__(self, *command, **options):
        super().__init__(*command, **options)
        self.expect("ready")

    def do(self, command, count=0):
        return json.loads(self.ask(f"{command} {count}"))

    def totals(self):
        return self.do("totals")


class Comparison:
    """Traces `target` while `work()` runs.

    A runtime may collect or allocate a little by itself, so its totals are read on both sides of
    heaptop's start and of its end. Usually `least` and `most` come out the same.
    """

    def __init__(self, target, work, *options):
        before_start = target.totals()
        stat = Stat(*options, "-p", target.pid)
        after_start = target.totals()
        self.result = work()
        before_end = target.totals()
        self.report = stat.report()
        after_end = target.totals()
        self.least = {key: before_end[key] - after_start[key] for key in before_end}
        self.most = {key: after_end[key] - before_start[key] for key in before_end}

    def check(self, key, value, tolerance=0):
        least, most = self.least[key], self.most[key]
        print(f"{key}: {value}, against the runtime's {least} to {most}")
        assert most - least <= max(2, least * 0.02), f"{key} is too uncertain to compare with"
        assert least * (1 - tolerance) <= value <= most * (1 + tolerance), key


def pauses_by_kind(collector):
    return {kind["name"]: kind["pauses"] for kind in collector["kinds"]}


def check_undisturbed(command, heap):
    """Traced from its start, a program prints the same and exits the same. Returns the report."""
    def transcript(process):
        process.send("run 300000\nexit 3")
        return process.finish(status=3)

    stat = Stat("--", *command)
    assert transcript(stat) == transcript(Process(*command))
    report = stat.report(status=3)
    [process] = [process for process in report["processes"]
                 if any(collector["runtime"] == heap for collector in process["collectors"])]
    collector = report.collector(process["pid"], heap)
    assert collector["pauses"] > 0 and collector["accuracy"] == "exact"
    return report


def check_only_malloc_has_bytes(report, heap, note):
    objects = report.heap(None, heap)
    assert objects["accuracy"] == "unknown" and objects["bytes"] is None
    assert any(note in sentence for sentence in report.process()["notes"])
    assert report.heap(None, "glibc")["bytes"] > 800_000  # the workload's array
