"""Usage, exit statuses, signals, where output goes, and the text formats."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Heaptop, Process, Stat, run_heaptop, tool, wait_until
from jvm import Jvm
from native import Native

MANUAL = ROOT / "man/heaptop.1"
BRIEF = ["stat", "--format", "json", "-d", "1ms", "-p"]


@pytest.fixture(scope="module")
def idle():
    return Native.launch().pid


@pytest.mark.parametrize("line, message", [
    ("stats", "no subcommand 'stats'; there are top, stat"),
    ("stat 42", "write -p 42"),
    ("stat ls", "write -- ls"),
    ("stat --", "nothing follows --"),
    ("stat -p", "needs a value"),
    ("stat --exact=1", "takes no value"),
    ("stat -n 2", "stat does not take -n/--count; it is for top"),
    ("serve -o x", "serve does not take -o"),
    ("check -- ls", "give -p"),
    ("pauses --format prometheus", "give text or json"),
    ("stat --labels pid", "add --format prometheus"),
    ("--exact --budget 1", "give one of them"),
    ("--sort size", "one of pid, command"),
    ("--sort tid", "add -H"),
    ("--allocator malloc", "size argument"),
    ("--pause-probes a,b", "usdt:"),
])
def test_wrong_usage(line, message):
    result = run_heaptop(*line.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(f"heaptop: .*{message}.*\n", result.stderr)


def test_help_manual_and_docs_list_the_same_options():
    text = run_heaptop("--help").stdout
    options = set(re.findall(r"^(?:-.,|   ) (--[a-z.-]+)", text, re.MULTILINE))
    manual = MANUAL.read_text().replace("\\-", "-")
    assert len(options) > 20 and max(map(len, text.splitlines())) <= 80
    assert options == set(re.findall(r"^\.TP\n.*?(--[a-z.-]+)", manual, re.MULTILINE))
    assert options == set(re.findall(r"^\| `[^|]*?(--[a-z.-]+)",
                                     (ROOT / "docs/cli.md").read_text(), re.MULTILINE))
    assert "--live" not in run_heaptop("stat", "--help").stdout
    assert re.fullmatch(r"heaptop \d+\.\d+\.\d+\n", run_heaptop("--version").stdout)
    assert Process(tool("mandoc"), "-T", "lint", MANUAL).finish() == []


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 37", 37), ("kill -9 $$", 137)])
def test_stat_exits_as_its_command_does(script, status):
    assert run_heaptop("stat", "--", "sh", "-c", script).returncode == status


def test_a_command_gets_our_streams_and_nothing_else(tmp_path):
    script = "cat; echo error >&2; ls /proc/self/fd; grep '^Sig[BI]' /proc/self/status; ulimit -n"
    alone = subprocess.run(["sh", "-c", script], input="in\n", capture_output=True, text=True)
    traced = run_heaptop("stat", "-o", tmp_path / "report", "--", "sh", "-c", script, input="in\n")
    assert traced.stdout == alone.stdout and traced.stderr.endswith("\nerror\n")


@pytest.mark.parametrize("command, cause", [
    ("nothing", "not found; check the name"), ("./nothing", "No such file"), ("./", "a folder"),
    ("ls -l", "separate words"), ("A=1", "`env`"), ("./script", "interpreter is missing")])
def test_a_command_that_cannot_run(tmp_path, command, cause):
    (tmp_path / "script").write_bytes(b"#!/bin/sh\r\n")
    (tmp_path / "script").chmod(0o755)
    result = run_heaptop("stat", "--", command, cwd=tmp_path)
    assert result.returncode != 0 and cause in result.stderr.splitlines()[-1]


def test_sigterm_is_passed_on():
    script = "trap 'read x; exit 9' TERM; echo ready; while :; do sleep .01; done"
    stat = Stat("--", "sh", "-c", script)
    stat.expect("ready")
    stat.signal(signal.SIGTERM)
    wait_until(lambda: "waiting for the command" in stat.stderr.all[-1], "a notice")
    stat.send("end")
    assert stat.report_at_exit(status=9)["processes"]


def test_a_second_signal_ends_a_wait():
    stat = Stat("--", "sh", "-c", "trap '' TERM; echo ready; read x")
    stat.expect("ready")
    stat.signal(signal.SIGTERM)
    wait_until(lambda: "waiting for the command" in stat.stderr.all[-1], "a notice")
    assert stat.report(status=-signal.SIGINT)["processes"]


def test_a_command_outlives_the_duration():
    stat = Stat("-d", "10ms", "--", "cat")
    assert stat.wait() == 0
    assert stat.ask("alive") == "alive"
    wait_until(lambda: "goes on, untraced" in stat.stderr.all[-1], "a notice")


@pytest.mark.parametrize("subcommand", ["stat", "top", "pauses"])
@pytest.mark.parametrize("name, cause", [("no/file", "No such file"), (".", "Is a directory")])
def test_a_bad_output_is_found_before_the_run(tmp_path, subcommand, name, cause):
    result = run_heaptop(subcommand, "-o", name, "--", "touch", "ran", cwd=tmp_path)
    assert result.returncode == 1 and not list(tmp_path.iterdir())
    assert re.fullmatch(f"heaptop: cannot write to {name}: {cause}.*\n", result.stderr)


@pytest.mark.parametrize("subcommand", ["stat", "top", "pauses"])
def test_a_failed_start_keeps_the_old_file(tmp_path, subcommand):
    (tmp_path / "old").write_text("kept")
    assert run_heaptop(subcommand, "-o", tmp_path / "old", "-p", 2**31 - 1).returncode == 1
    assert (tmp_path / "old").read_text() == "kept"


def test_a_report_replaces_the_file_behind_a_link(tmp_path, idle):
    path, link = tmp_path / "a report", tmp_path / "link"
    path.write_text("old")
    path.chmod(0o660)
    os.chown(path, 1, 2)
    link.symlink_to(path.name)
    with path.open() as reader:
        assert run_heaptop(*BRIEF, idle, "-o", link).returncode == 0
        assert reader.read() == "old"
    assert json.loads(path.read_text())["schema"] == 1
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o660
    assert (path.stat().st_uid, path.stat().st_gid) == (1, 2)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_link_to_a_file_that_is_still_to_come_stays(tmp_path, idle):
    (tmp_path / "link").symlink_to("report")
    assert run_heaptop(*BRIEF, idle, "-o", tmp_path / "link").returncode == 0
    assert json.loads((tmp_path / "report").read_text())["schema"] == 1


def test_devices_and_fifos_are_written_in_place(tmp_path, idle):
    os.mkfifo(tmp_path / "fifo")
    reader = Process("cat", tmp_path / "fifo")
    assert run_heaptop(*BRIEF, idle, "-o", tmp_path / "fifo").returncode == 0
    assert json.loads(reader.read())["schema"] == 1

    with open(tmp_path / "log", "w") as log:
        run_heaptop("stat", "--format", "json", "-o", "/dev/stdout", "--", "echo", "1", stdout=log)
    first, report = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (first, report["schema"]) == (1, 1)


def test_write_errors_get_one_line(idle):
    reader, writer = os.pipe()
    os.close(reader)
    closed = run_heaptop("-i", "10ms", "-p", idle, stdout=writer)
    os.close(writer)
    full = run_heaptop(*BRIEF, idle, "-o", "/dev/full")
    for result, cause in (closed, "Broken pipe"), (full, "No space left"):
        assert result.returncode == 1
        assert re.fullmatch(f"heaptop: tracing.*\nheaptop: cannot write.*{cause}.*\n",
                            result.stderr)


def test_closed_streams_are_not_mistaken_for_files(tmp_path, idle):
    def closing(redirection):
        return ["sh", "-c", f'exec "$@" {redirection}', "sh"]

    run_heaptop("--format", "json", "-d", "1ms", "-p", idle, "-o", tmp_path / "log",
                prefix=closing("2>&-"))
    assert json.loads((tmp_path / "log").read_text())["schema"] == 1
    result = run_heaptop("stat", "-p", idle, prefix=closing(">&-"))
    assert result.returncode == 1 and result.stderr.startswith("heaptop: cannot write to standard")


def test_pauses_that_a_stalled_reader_misses_are_counted():
    pauses = 150_000
    target = Process("/usr/bin/python3", "-c", f"""if True:
        import gc
        gc.disable()
        print(flush=True)
        input()
        for _ in range({pauses}):
            gc.collect(0)
        print(flush=True)
        input()""")
    target.read()
    reader, writer = os.pipe()
    heaptop = Heaptop("pauses", "-p", target.pid, stdout=writer)
    os.close(writer)
    target.ask("go")
    heaptop.signal(signal.SIGINT)
    listed = len(Process("cat", stdin=reader).finish()) - 1
    os.close(reader)
    heaptop.finish()

    missed = re.findall(r"heaptop: (\d+) pauses", "\n".join(heaptop.stderr.all))
    assert missed and listed + sum(map(int, missed)) == pauses


def test_refreshes_add_up_to_the_total():
    target = Native.launch()
    tid = target.thread()
    top = Heaptop("top", "--exact", "--format", "json", "-i", "5ms", "-p", target.pid)
    tally = target.run(tid, count=50_000, min=1, max=999)
    threads = [thread for report in top.json_lines()
               for thread in report["processes"][0]["heaps"][0]["threads"] if thread["tid"] == tid]
    assert sum(thread["recent"]["bytes"] for thread in threads) == tally["bytes"]
    assert threads[-1]["bytes"] == tally["bytes"]


def test_plain_top_counts_sorts_and_limits(idle):
    later = Native.launch("musl").pid
    text = run_heaptop("-n", 3, "-i", "10ms", "--sort", "PID", "--rows", 1,
                       "-p", f"{later},{idle}").stdout
    assert re.findall(r"^ *(\d+) ", text, re.MULTILINE) == [str(idle)] * 3
    assert text.count("2 processes") == 3 and text.replace("\n", "").isprintable()


def test_text_and_lines_agree_with_json():
    target = Jvm.launch("system", "Serial")
    tid = target.ask("thread", "worker")
    start = target.ask("bytes", tid)
    text, lines = Heaptop("stat", "-p", target.pid), Heaptop("pauses", "-p", target.pid)
    stat, pauses = Stat("-p", target.pid), Heaptop("pauses", "--format", "json", "-p", target.pid)
    allocated = target.allocate(tid, 300 << 20) - start
    target.ask("gc")
    target.ask("dump")
    collector = stat.report().collector(target.pid)
    singles = [pause["pause_ns"] for pause in pauses.json_lines() if pause["gc"]]
    text.stop()
    lines.stop()

    for total in "pauses", "pause_ns":
        assert sum(kind[total] for kind in collector["kinds"]) == collector[total]
    assert (len(singles), sum(singles), max(singles)) == (
        collector["pauses"], collector["pause_ns"], collector["max_ns"])
    listed = [line for line in lines.stdout.complete()[1:] if "not GC" not in line]
    assert len(listed) == len(singles) > 1 and any("not GC" in line for line in lines.stdout.all)
    report = "\n".join(text.stdout.complete())
    assert re.search(rf"worker +{tid} +{allocated / 2**20:.0f}M", report)
    assert re.search(rf"hotspot +{len(singles)} ", report) and "probes cost it" in report


def test_json_is_documented():
    target = Jvm.launch()
    top = Heaptop("top", "--format", "json", "-p", target.pid)
    pauses = Heaptop("pauses", "--format", "json", "-p", target.pid)
    target.ask("gc")
    keys = set(re.findall(r'"(\w+)": ', json.dumps(top.json_lines() + pauses.json_lines())))
    documented = set(re.findall(r"`(\w+)`", Path(ROOT, "docs/json.md").read_text()))
    assert "stopping_ns" in keys and keys <= documented
