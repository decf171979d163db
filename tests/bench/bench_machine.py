"""What heaptop itself takes: on one process beside bpftrace, and on a crowded machine."""

import os
import signal
import time
from pathlib import Path

from benchmark import (bpftrace, cpu_seconds, e2e, goal, measure, peak_mb, private_copy, run,
                       scratch, seconds)
import native
import probes
from terminal import Terminal


def one_process():
    library = private_copy("/usr/lib/x86_64-linux-gnu/libc.so.6")
    target = native.Native.launch(env={"LD_LIBRARY_PATH": library.parent})
    peaks = {}

    def ready_ms(name, start):
        began = time.perf_counter()
        tracer = start()
        took = time.perf_counter() - began
        peaks[name] = peak_mb(tracer.pid)
        return took * 1000

    ms = measure("ready on one process", "ms", {
        "heaptop": lambda: ready_ms("heaptop", lambda: e2e.Heaptop("stat", "-p", target.pid)),
        "bpftrace": lambda: ready_ms("bpftrace", lambda: bpftrace(
            f"uprobe:{library}:malloc {{ @bytes[tid] = sum(arg0); }}"))}, rounds=9)
    print("  peak resident MB: " + ", ".join(f"{name} {mb:.1f}" for name, mb in peaks.items()))
    goal("bpftrace's time over ours", ms["bpftrace"] / ms["heaptop"], at_least=5)
    goal("bpftrace's memory over ours", peaks["bpftrace"] / peaks["heaptop"], at_least=5)


def interrupt():
    target = native.Native.launch()
    target.start(target.thread(), ms=10**7)

    def after_sigint(wait):
        stat = e2e.Heaptop("stat", "--exact", "--format", "json", "-p", target.pid)
        time.sleep(0.2)
        stat.wait_for_disarming = probes.disarming_waiter(target.pid)
        began = time.perf_counter()
        stat.signal(signal.SIGINT)
        wait(stat)
        return (time.perf_counter() - began) * 1000

    ms = measure("after SIGINT, on a busy target", "ms", {
        "the report is out": lambda: after_sigint(lambda stat: stat.read()),
        "the traps are gone": lambda: after_sigint(lambda stat: stat.wait_for_disarming()),
        "heaptop has exited": lambda: after_sigint(lambda stat: stat.wait())}, rounds=9)
    goal("report, ms", ms["the report is out"], at_most=100)
    goal("traps, ms", ms["the traps are gone"], at_most=100)


def core_percent(pid):
    time.sleep(2)
    cpu_before, window_s = cpu_seconds(pid), seconds(10)
    time.sleep(window_s)
    return (cpu_seconds(pid) - cpu_before) / window_s * 100


def display_percent():
    terminal = Terminal(scratch(), 160, 50)
    terminal.heaptop("top", "-i", "1")
    terminal.wait_for("Own cost")
    [heaptop] = e2e.children(terminal.show("pane_pid"))
    percent = core_percent(heaptop)
    terminal.press("q")
    terminal.wait_for("status 0")
    return percent


def crowd(processes, threads):
    """Half use glibc and half jemalloc, and in each process one thread wakes once a second."""
    for number in range(processes):
        target = native.Native.launch("jemalloc" if number % 2 else "glibc")
        workers = [target.thread() for _ in range(threads // processes - 1)]
        target.start(workers[0], shape="sleepy", rate=20, period_ms=1000, ms=10**7)
    began = time.perf_counter()
    top = e2e.Heaptop("top", "-b", "-i", "1")
    ready_s = time.perf_counter() - began
    batch_percent = core_percent(top.pid)
    megabytes = peak_mb(top.pid)
    top.stop()

    # With no time between refreshes, their rate tells what one takes.
    top = e2e.Heaptop("top", "-b", "-i", "10ms", "-n", "40")
    cpu_before = cpu_seconds(top.pid)
    usage = os.wait4(top.pid, 0)[2]
    refresh_ms = (usage.ru_utime + usage.ru_stime - cpu_before) / 40 * 1000
    live_percent = display_percent()
    print(f"\n{processes:,} processes, {threads:,} threads: ready in {ready_s:.2f} s; a refresh "
          f"{refresh_ms:.1f} ms of CPU; {live_percent:.2f}% of a core, or {batch_percent:.2f}% "
          f"with -b; {megabytes:.1f} MB")
    return ready_s, refresh_ms, live_percent, batch_percent, megabytes


def whole_machine():
    figures = crowd(1000, 10_000)
    for what, figure, limit in zip(
            ["ready, s", "a refresh, ms", "percent of a core", "the same with -b", "MB"],
            figures, [1, 50, 2, 2, 64]):
        goal(what, figure, at_most=limit)


def tenfold_threads():
    """From 10,000 threads if the kernel's pid_max leaves room for 100,000, or else from fewer."""
    threads = min(int(Path("/proc/sys/kernel/pid_max").read_text()) // 15_000 * 1000, 10_000)
    with e2e.cleanup():
        few = crowd(threads // 10, threads)
    many = crowd(threads // 10, threads * 10)
    goal("largest growth of a cost", max(b / a for a, b in zip(few, many)), at_most=10)


run(one_process, interrupt, whole_machine, tenfold_threads)
