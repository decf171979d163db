"""How long a scrape of 10,000 series takes, and whether `serve` grows as processes come and go."""

import os
import re
import time
from pathlib import Path

from benchmark import goal, measure, run
from exporter import Exporter, get
from native import Native

SERIES = 10_000
PROCESSES = int(os.environ.get("PROCESSES", 100_000))
BATCH = 1000


def scrape():
    target = Native.launch()
    tids = [target.thread(f"worker-{number}") for number in range(SERIES // 2)]
    exporter = Exporter("--exact", "--labels", "pid,thread", "-p", target.pid)
    for tid in tids:
        target.run(tid, count=1, min=1, max=9000)
    assert len(exporter.scrape_fresh()) >= SERIES

    def milliseconds():
        start = time.perf_counter()
        assert get(exporter.port, "/metrics")[0] == 200
        return (time.perf_counter() - start) * 1e3

    def first():
        time.sleep(1.1)
        return milliseconds()

    def repeated():
        milliseconds()
        return milliseconds()

    ms = measure(f"A scrape of {SERIES:,} series", "ms",
                 {"first after a refresh": first, "repeated": repeated})
    goal("scrape, ms", ms["first after a refresh"], at_most=50)


def footprint(exporter):
    """Resident kB and open descriptors, once the exited processes have been dealt with."""
    exporter.scrape_when(lambda metrics: metrics.sum("heaptop_targets") <= 1, "the last exit")
    folder, descriptors = Path(f"/proc/{exporter.pid}"), []
    for _ in range(30):  # some are open only for a moment
        time.sleep(0.1)
        descriptors.append(len(list((folder / "fd").iterdir())))
    resident = int(re.search(r"RssAnon:\s*(\d+)", (folder / "status").read_text())[1])
    return resident, min(descriptors)


def short_lived_processes():
    """With the pid label, each process also makes series that have to expire."""
    parent = Native.launch()
    exporter = Exporter("--labels", "pid", "--expire", "1s", "-p", parent.pid)
    print(f"\nserve, over {PROCESSES:,} short-lived processes")
    footprints = []
    for part in range(1, 6):
        for _ in range(PROCESSES // 5 // BATCH):
            parent.ask("forks", n=BATCH, count=10)
        footprints.append(footprint(exporter))
        print(f"  after {part * PROCESSES // 5:>7,}: {footprints[-1][0]:>7,} kB of heap, "
              f"{footprints[-1][1]} descriptors", flush=True)
    first, *_, last = footprints
    goal("memory, last against first", last[0] / first[0], at_most=1.1)
    goal("more descriptors", last[1] - first[1], at_most=0)


run(scrape, short_lived_processes)
