"""What an allocation-heavy .NET program loses to heaptop, and what heaptop adds to a pause."""

import statistics

from benchmark import e2e, goal, measure, run, seconds
from dotnet import Dotnet

# The runtime's own default, where the tests ask for a small budget to get many collections.
DEFAULT_BUDGET = {"DOTNET_GCgen0size": 0}


def throughput(version, mode):
    # One process serves every run, so that differences between compilations do not count.
    target = Dotnet.launch(version, mode, **DEFAULT_BUDGET)
    sample = 20_000_000
    objects = int(sample * seconds(1) * 1e9 / target.ask("garbage", "small", sample)["elapsed_ns"])

    def churn(traced):
        stat = e2e.Stat("-p", target.pid) if traced else None
        elapsed_ns = target.ask("garbage", "small", objects)["elapsed_ns"]
        if stat:
            assert stat.report().heap(target.pid, "coreclr")["bytes"] > objects
        return objects / elapsed_ns * 1e3

    rate = measure(f".NET {version}, {mode}", "M objects/s",
                   {"alone": lambda: churn(False), "heaptop": lambda: churn(True)}, rounds=15)
    goal("slowdown, in percent", rate.percent_over("alone", "heaptop"), at_most=1)


def added_to_a_pause():
    batches, collections = 40, 25
    target = Dotnet.launch(10)

    def collect(*command):
        if command:
            e2e.Heaptop(*command, "-p", target.pid, "-o", "/dev/null")
        # What earlier commands left in generation 1 makes young collections ever slower.
        target.ask("collect", 2, 2)
        times = [target.ask("collect", 0, collections)["elapsed_ns"] for _ in range(batches)]
        return statistics.median(times) / collections / 1e3

    us = measure("GC.Collect(0) on .NET 10, timed by its caller", "µs",
                 {"alone": collect, "stat": lambda: collect("stat"),
                  "pauses": lambda: collect("pauses")}, rounds=15)
    for command in "stat", "pauses":
        goal(f"µs added by {command}", us[command] - us["alone"], at_most=20)


def workstation():
    throughput(8, "workstation")


def server():
    throughput(10, "server")


run(workstation, server, added_to_a_pause)
