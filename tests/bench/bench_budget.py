"""What default mode costs a native program, and how good its estimates are."""

import json
import os
import statistics
import subprocess
import time

from benchmark import e2e, goal, measure, run, scratch, seconds
import probes
from native import Native

SIZES = {"entry": "malloc", "min": 16, "max": 512}
RUNS = int(os.environ.get("ROUNDS", 10))


def job_ms():
    return int(seconds(10) * 1000)


def calls_per_us(attach, start_worker, bystanders=0):
    """Also returns what heaptop says that it cost, which is steadier than a ratio of speeds."""
    for _ in range(bystanders):
        e2e.Process("sleep", "1000", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    target = Native.launch()
    stat = attach(target)
    worker = start_worker(target)
    tally = target.run(worker, ms=job_ms())
    probe_ns = sum(process["probe_ns"] for process in stat.report()["processes"]) if stat else 0
    return tally["calls"] / tally["ns"] * 1000, probe_ns / tally["ns"] * 100


def overhead(title, attach, start_worker, bystanders=0):
    shares = []

    def traced():
        speed, share = calls_per_us(attach, start_worker, bystanders)
        shares.append(share)
        return speed

    speed = measure(title, "calls/µs", {
        "alone": lambda: calls_per_us(lambda _: None, start_worker, bystanders)[0],
        "heaptop": traced})
    goal("slowdown, in percent", speed.percent_over("alone", "heaptop"), at_most=2)
    goal("most time in probes, percent", max(shares), at_most=2)


def by_pid(target):
    return e2e.Stat("-p", target.pid)


def tight_loop():
    overhead("a tight malloc loop", by_pid, Native.thread)


def stalls():
    def lost_percent(traced, large_calls=0):
        target = e2e.Process(e2e.workload("odd/stalls"), seconds(10), large_calls)
        target.expect("ready")
        if traced:
            by_pid(target)
        return float(target.ask(""))

    lost = measure("time that a tight loop sees itself lose", "%", {
        "alone": lambda: lost_percent(False), "heaptop": lambda: lost_percent(True),
        "with 1,700 large calls a second": lambda: lost_percent(True, 1700),
        "with 50,000": lambda: lost_percent(True, 50_000) - lost_percent(False, 50_000)}, rounds=3)
    goal("percent", max(lost.values()), at_most=2)


def busy_child():
    overhead("the busy child of a quiet parent", by_pid, Native.fork)


def crowded_machine():
    overhead("among 500 other traced processes", lambda _: e2e.Stat(), Native.thread, 500)


def disarming():
    """From the first call of a tight loop, so the thread's savings of 10 ms are in it."""
    cpus = os.sched_getaffinity(0)

    def until_disarmed():
        target = Native.launch()
        worker = target.thread()
        e2e.Stat("-p", target.pid)
        os.sched_setaffinity(worker, {min(cpus)})
        os.sched_setaffinity(0, {max(cpus)})
        wait = probes.disarming_waiter(target.pid)
        began = time.perf_counter()
        target.start(worker, ms=10**6)
        wait()
        os.sched_setaffinity(0, cpus)
        return (time.perf_counter() - began) * 1000

    ms = measure("a process goes over the budget", "ms", {"disarmed": until_disarmed}, rounds=9)
    goal("disarmed, ms", ms["disarmed"], at_most=20)


def estimate(threads, **job):
    """The estimate over the truth, and whether the stated interval holds that."""
    with e2e.cleanup():
        target = Native.launch()
        workers = [target.thread() for _ in range(threads)]
        stat = e2e.Stat("-p", target.pid)
        for worker in workers:
            target.start(worker, ms=job_ms(), **SIZES, **job)
        truth = sum(target.wait(worker)["bytes"] for worker in workers)
        return judge(stat.report().heap(target.pid, "glibc"), truth)


def judge(heap, truth):
    error = heap.get("error") or 0
    holds = abs(heap["bytes"] - truth) <= error * heap["bytes"]
    return heap["bytes"] / truth, error, holds and heap["accuracy"] != "lower_bound"


def summarise(title, results):
    ratios, errors, held = zip(*results)
    print(f"\n{title}: estimate over truth {min(ratios):.3f} to {max(ratios):.3f}, "
          f"median {statistics.median(ratios):.3f}; stated error {statistics.median(errors):.2f}")
    return statistics.median(abs(ratio - 1) for ratio in ratios), sum(held) / len(held)


def steady_loads():
    for rate in (20_000, 100_000, 1_000_000, 3_000_000):
        results = [estimate(1, rate=rate) for _ in range(min(RUNS, 3))]
        miss, _ = summarise(f"steady, {rate:,} calls a second", results)
        goal("median miss", miss, at_most=0.05)


def uneven_loads():
    for shape, threads in [("bursty", 1), ("periodic", 1), ("steady", 4)]:
        results = [estimate(threads, shape=shape, rate=500_000, seed=seed) for seed in range(RUNS)]
        goal("share of intervals that hold", summarise(f"{shape}, {threads} threads", results)[1],
             at_least=0.9)


def heap_of(*arguments):
    report = json.loads(e2e.run_heaptop("stat", "--format", "json", *arguments,
                                        env=os.environ | {"PYTHONHASHSEED": "0"}).stdout)
    return e2e.only(e2e.only(report["processes"])["heaps"], name="glibc")


def real_programs():
    """Each allocates the same in every run, so a run with the preload library gives the truth."""
    folder = scratch()
    (folder / "source.cc").write_text("#include <bits/stdc++.h>\n" + "".join(
        f"struct S{i} {{ std::string s; }}; auto f{i}(std::map<int, std::vector<S{i}>> m, char *t)"
        f" {{ std::regex r(t); m[1].push_back({{t}}); return m; }}\n" for i in range(12)))
    subprocess.run(["g++", "-E", "source.cc", "-o", "source.ii"], cwd=folder, check=True)
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    programs = {
        "a C++ compiler": [compiler, "-quiet", "-O2", folder / "source.ii", "-o", "/dev/null"],
        "SQLite": [e2e.tool("sqlite3"), ":memory:", """
            create table t as with recursive n(i) as (select 1 union all select i + 1 from n
            where i < 2500000) select i, printf('%x-%d', i * 2654435761 % 1000003, i) as s from n;
            create index by_s on t(s); update t set s = upper(s) || 'x' where i % 2;"""],
        "jq": [e2e.tool("jq"), "-n", "[range(900000) | {a: ., b: tostring}] | sort_by(.b) | empty"],
        "Python": ["/usr/bin/python3", "-c", """
import json, re
rows = [{"id": i, "text": "word " * (i % 300)} for i in range(3000)]
for _ in range(110):
    [re.sub("w", "W", row["text"]) for row in json.loads(json.dumps(rows))]"""]}
    for title, command in programs.items():
        truth = heap_of("--", *command)["bytes"]
        results = [judge(heap_of("--no-preload", "--", *command), truth) for _ in range(RUNS)]
        goal("share of intervals that hold", summarise(title, results)[1], at_least=0.9)


run(tight_loop, stalls, busy_child, crowded_machine, disarming, steady_loads, uneven_loads,
    real_programs)
