"""Allocates on command and reports CPython's own totals. It collects only while it works."""

import gc
import json
import sys
import time
from functools import partial

kept = [None] * 100_000
own = dict.fromkeys(["gen0", "gen1", "gen2", "pauses", "pause_ns"], 0)


class Reentrant:
    def __del__(self):
        gc.collect()


def clock(phase, info):
    if phase == "start":
        own["pauses"] += 1
        own[f"gen{info['generation']}"] += 1
        own["pause_ns"] -= time.perf_counter_ns()
    else:
        own["pause_ns"] += time.perf_counter_ns()


def allocate(count):
    gc.enable()
    for i in range(count):
        cycle = {"index": i, "name": str(i)}
        cycle["self"] = cycle
        kept[i % len(kept)] = cycle
    gc.disable()
    return sum(len(cycle["name"]) for cycle in kept if cycle)


def totals(_):
    gc.callbacks[:] = [clock]
    return own


def run(count):
    # Pauses long enough that the callbacks' own time does not matter.
    gc.set_threshold(10_000)
    result = allocate(count)
    gc.collect()
    return result


def reenter(_):
    """Asks for a collection from inside one, which the interpreter turns down."""
    garbage = Reentrant()
    garbage.cycle = garbage
    del garbage
    return gc.collect()


def make_garbage(count):
    """Collects as often as a program can."""
    gc.enable()
    for _ in range(count):
        cycle = []
        cycle.append(cycle)
    gc.disable()


def timed(work, count):
    start = time.perf_counter()
    work(count)
    return time.perf_counter() - start


COMMANDS = {"totals": totals, "run": run, "reenter": reenter, "exit": sys.exit,
            "time": partial(timed, allocate), "time-garbage": partial(timed, make_garbage)}

gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    command, count = line.split()
    print(json.dumps(COMMANDS[command](int(count))), flush=True)
