"""The live display, driven in tmux."""

import re
import signal
from pathlib import Path

import pytest

from harness import Process, wait_until
from jvm import Jvm
from native import Native
from terminal import Terminal
from test_faults import breakpoints
from test_java import SLOW_LOOP_FLAGS

MIB = 1 << 20
HOSTILE_NAME = b'\x1b]2;x\x07\n"\\\xff\x1b[2J'
COLOUR = r"\x1b\[(\d+;)*[34][0-7]m"


@pytest.fixture
def terminal(tmp_path):
    return Terminal(tmp_path)


def start_top(terminal, *pids, before=""):
    terminal.heaptop("--exact", "-i", "100ms", "-p", ",".join(map(str, pids)), before=before)
    return terminal.wait_for("ALLOC/s", "q Quit")


def allocate(target, tid, mebibytes):
    target.run(tid, entry="malloc", count=mebibytes * 16, min=MIB // 16, max=MIB // 16)


def test_sort_filter_and_freeze(terminal):
    small, large = Native.launch("glibc"), Native.launch("musl")
    tids = small.thread(), large.thread()
    start_top(terminal, small.pid, large.pid)
    allocate(small, tids[0], 20)
    allocate(large, tids[1], 300)
    large_first, small_first = r"musl .* 300M .*\n.*glibc .* 20\.0M", r"glibc .*\n.*musl"

    terminal.wait_for("2 processes", "allocated.*in RAM", large_first)
    for key, order in ("N", small_first), ("R", large_first), ("R", small_first), \
            ("T", large_first):
        terminal.press(key)
        terminal.wait_for(order)

    terminal.press("/", "M", "u", "q")
    terminal.wait_for("Nothing matches", "Filter: Muq")
    terminal.press("BSpace", "Enter")
    terminal.wait_for("musl", "Quit.*Filter: Mu$", without="glibc")
    terminal.press("Escape")
    terminal.wait_for(large_first, without="Filter:")

    terminal.press("Space")
    frozen = terminal.wait_for("FROZEN")
    allocate(small, tids[0], 20)
    terminal.press("h")
    terminal.wait_for("estimated", "TOTAL is a flow", without="more below")
    terminal.press("x")
    assert terminal.wait_for("FROZEN.*Quit") == frozen
    terminal.press("Space")
    terminal.wait_for(r"glibc .* 40\.0M", without="FROZEN")


def test_threads_and_detail_of_a_jvm(terminal):
    name = "a-name-over-15-bytes"
    target = Jvm.launch("system", "Serial")
    tid = target.ask("thread", name)
    start_top(terminal, target.pid)
    target.allocate(tid, 200 * MIB)
    target.ask("gc")

    terminal.wait_for(rf"^ *{target.pid} java +hotspot .* 2\d\dM .*\d[um]s ", "GC%")
    terminal.press("H")
    terminal.wait_for(rf"{tid} {name} .* 2\d\dM")
    terminal.press("Enter")
    terminal.wait_for(f"^java, PID {target.pid}", rf"{name} +{tid} +2\d\dM", "more below")
    terminal.press("End")
    terminal.wait_for(r"up to \S+s +\d+ +■", r"\d\d:\d\d:\d\d\.\d{3} hotspot .* full")

    target.process.finish()
    terminal.wait_for("status 0", rf"^ *{target.pid} java")


def test_a_pause_shows_while_it_lasts(terminal):
    target = Jvm.launch("system", "Serial", *SLOW_LOOP_FLAGS)
    start_top(terminal, target.pid)
    target.process.send(f"slow {2**31 - 1}")
    terminal.wait_for("1 paused now", r"java .* 100% .*GC \d")


def test_detail_keeps_a_process_that_has_gone(terminal):
    first, second = Native.launch("glibc"), Native.launch("musl")
    start_top(terminal, first.pid, second.pid)
    terminal.press("N", "Down", "Enter")
    terminal.wait_for(f"^musl, PID {second.pid}")
    second.process.finish()
    terminal.wait_for(f"^musl, PID {second.pid}.*exited", "Its last figures")
    terminal.press("q")
    terminal.wait_for("1 process$", without="musl")


def test_it_follows_the_size_and_scrolls(terminal):
    pids = [Process("sleep", "1000").pid for _ in range(30)]
    screen = start_top(terminal, *pids)
    assert screen.count(" sleep ") == 24 - 6 and "TREND" in screen and "P99" not in screen
    terminal.press("N", "End")
    terminal.wait_for(rf"^ *{pids[-1]} sleep .*\n.*Quit", without=rf"^ *{pids[0]} sleep")

    terminal.tmux("resize-window", "-x", 170, "-y", 40)
    screen = terminal.wait_for("UNIT.*CALLS/s.*P99.*NOW.*COST TREND", rf"^ *{pids[0]} sleep",
                               rf"^ *{pids[-1]} sleep .*\n+.*Quit", r"(^ *\d+ sleep .*\n){30}")
    assert screen.count(" sleep ") == 30
    terminal.tmux("resize-window", "-x", 5, "-y", 2)
    terminal.wait_for(r"\Aheapt\n")
    terminal.press("Enter", "PageDown", "q")
    terminal.tmux("resize-window", "-x", 40, "-y", 10)
    terminal.wait_for(r"ALLOC/s +TOTAL$", rf"^ *{pids[-1]} sleep")


@pytest.mark.parametrize("ending, status", [
    ("q", 0), ("C-c", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0),
    (signal.SIGUSR1, 128 + signal.SIGUSR1), (signal.SIGABRT, 128 + signal.SIGABRT)])
def test_every_exit_restores_the_terminal(terminal, ending, status):
    before = terminal.modes()
    start_top(terminal, Native.launch().pid, before="ulimit -c 0;")
    assert terminal.modes() != before
    (terminal.press if isinstance(ending, str) else terminal.signal)(ending)
    terminal.wait_for(f"status {status}$")
    assert terminal.modes() == before


def test_ctrl_c_leaves_the_status_to_a_command(terminal):
    script = "trap 'sleep .2; exit 7' INT; while :; do sleep .05; echo noise; done"
    terminal.heaptop("-i", "100ms", "--", "sh", "-c", script)
    terminal.wait_for(r"\d+ sleep ", "q Quit")
    terminal.press("C-c")
    terminal.wait_for("ALLOC/s", "status 7")


def test_it_ends_with_its_terminal_even_if_sighup_is_ignored(terminal):
    target = Native.launch()
    start_top(terminal, target.pid, before="trap '' HUP; </dev/null")
    terminal.tmux("kill-session")
    wait_until(lambda: breakpoints(target.pid) == 0, "heaptop to end")


def test_suspending_frees_the_terminal_and_the_target(terminal):
    target, before = Native.launch(), terminal.modes()
    terminal.heaptop("-p", target.pid)
    terminal.wait_for("ALLOC/s")
    assert breakpoints(target.pid) > 0
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    assert (terminal.modes(), breakpoints(target.pid)) == (before, 0)

    terminal.run("fg")
    terminal.wait_for("ALLOC/s")
    terminal.press("h")
    terminal.wait_for("Marks")
    wait_until(lambda: breakpoints(target.pid) > 0, "the probes to return")


@pytest.mark.parametrize("setting, coloured, unicode", [
    ("", True, True), ("NO_COLOR=1", False, True), ("LC_ALL=C", True, False),
    ("TERM=vt100", False, True)])
def test_colours_and_characters(terminal, setting, coloured, unicode):
    start_top(terminal, Native.launch().pid, before=setting)
    screen = terminal.wait_for("▁▁" if unicode else "__")
    assert screen.isascii() != unicode
    assert bool(re.search(COLOUR, terminal.screen(styled=True))) == coloured


def test_a_dumb_terminal_gets_plain_text(terminal):
    terminal.heaptop("-i", "10ms", "-n", 1, "-p", Native.launch().pid, before="TERM=dumb")
    terminal.wait_for("ALLOC/s", "status 0", without="TREND")


def test_names_stay_text(terminal):
    target = Process("/usr/bin/python3", "-c", f"""if True:
        with open('/proc/self/comm', 'wb') as comm:
            comm.write({HOSTILE_NAME})
        print(flush=True)
        input()""")
    target.read()
    assert Path(f"/proc/{target.pid}/comm").read_bytes() == HOSTILE_NAME + b"\n"
    title = terminal.show("pane_title")

    start_top(terminal, target.pid)
    terminal.wait_for(re.escape(r"\x1b]2;x"))
    terminal.press("Enter")
    terminal.wait_for(re.escape(r'\x1b]2;x\x07\x0a"\\xff\x1b[2J, PID'))
    assert terminal.show("pane_title") == title
