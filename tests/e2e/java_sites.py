"""Drives tests/workloads/java_sites, and compares its profiles with what it allocated."""

import itertools
import json
from collections import namedtuple

from harness import Process, workload
from jvm import java
from profiles import Profiling

MODES = {"compiled": [], "interpreted": ["-Xint"]}
TLABS = {"default": [], "fixed": ["-XX:-ResizeTLAB", "-XX:TLABSize=64k"]}
RECOUNTED = "[counted twice by the JVM]"
ORDERS = ["interleaved", "phased", "random"]


class Setting(namedtuple("Setting", "jdk mode tlab")):
    def __str__(self):
        return "-".join(map(str, self))

    @property
    def megabytes(self):
        """Enough that one TLAB, and chance, are a small part. The interpreter gets small TLABs."""
        if self.mode == "interpreted":
            return {"default": 384, "fixed": 768}[self.tlab]
        return {"default": 4096, "fixed": 3072}[self.tlab]


SETTINGS = [Setting(*each) for each in itertools.product([8, "system", 25], MODES, TLABS)]

# Two sites with equal bytes, as SITE:SIZE:COUNT.
PAIRS = {
    "types": "small:32:128 bytes:4096:1",
    "arrays": "ints:48:256 longs:12288:1",
    "sizes": "bytes:64:256 twin:16384:1",
}
SEVEN = "small:32:1 medium:64:1 bytes:128:1 chars:256:1 shorts:512:1 ints:1024:1 longs:2048:1"


class Sites:
    def __init__(self, jdk, *flags):
        self.process = Process(*self.command(jdk, *flags))
        self.pid = int(self.process.expect("ready"))

    @staticmethod
    def command(jdk, *flags):
        return [java(jdk), *flags, "-cp", workload("java_sites"), "Sites"]

    @classmethod
    def with_setting(cls, setting, *flags):
        return cls(setting.jdk, *MODES[setting.mode], *TLABS[setting.tlab], *flags)

    def ask(self, thread, job):
        return json.loads(self.process.ask(f"{thread} {job}"))

    def profile(self, jobs, warm_up=True):
        """Runs each job on a thread named by its key. Gives each one's answer and samples."""
        for job in jobs.values() if warm_up else []:
            verb, shape, megabytes, *rest = job.split()
            self.ask("warm-up", " ".join([verb, shape, str(int(megabytes) // 8), *rest]))
        run = Profiling("-p", self.pid)
        answers = {thread: self.ask(thread, job) for thread, job in jobs.items()}
        self.whole = run.profile()
        return {thread: (answer, self.whole.where(thread=thread, heap="hotspot"))
                for thread, answer in answers.items()}


def share_errors(truth, samples, by):
    """For each site, how many points its share of all bytes is off, `by` "method" or "type"."""
    total = sum(site["bytes"] for site in truth)
    select = samples.within if by == "method" else samples.of_type
    allocated = samples.bytes - samples.within(RECOUNTED).bytes
    return [100 * (select(site[by]).bytes / allocated -
                   sum(other["bytes"] for other in truth if other[by] == site[by]) / total)
            for site in truth]
