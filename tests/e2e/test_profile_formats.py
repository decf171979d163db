"""Each format of a profile, as the program that reads it sees it."""

import html
import json
import os
import pty
import re
import subprocess

import pytest

from harness import HEAPTOP, Process, run_heaptop, tool, workload
from profiles import Profiling

ODD_NAME = "</script><img src=x onerror=document.title=1>;\\x1b[2J"
MIB = 1 << 20
JOBS = "leak 40\ndeep 3\nodd 0\n"


def write_profile(*options):
    result = run_heaptop("profile", "--sample-bytes", "1k", *options, "--",
                         workload("profile/glibc"), input=JOBS)
    assert result.returncode == 0, result.stderr
    return result


def test_go_tool_pprof(tmp_path):
    path = tmp_path / "profile.pb.gz"
    assert "0 lost" in write_profile("--live", "-o", path).stderr

    def pprof(*options):
        result = subprocess.run([tool("go"), "tool", "pprof", "-unit=B", *options, path],
                                capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return result.stdout

    assert re.search(r"cum%\n +4000000B .* leaky_site\n", pprof("-top"))
    assert "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes" \
        in pprof("-raw")
    assert re.search(r"churn \S*sites.c:\d+ \(inline\)",
                     pprof("-top", "-lines", "-sample_index=alloc_space"))
    assert re.search(r"thread: .*\n.*: sites\n", pprof("-tags", "-sample_index=alloc_space"))


def test_folded(tmp_path):
    path = tmp_path / "profile.folded"
    write_profile("-o", path)
    lines = dict(line.rsplit(" ", 1) for line in path.read_text().splitlines())

    def bytes_of(end):
        return [int(value) for stack, value in lines.items() if stack.endswith(end)]

    assert len(lines) == len(path.read_text().splitlines())
    for end in (";serve;over_a_hole" + ";recurse" * 4, ";serve;" + ODD_NAME.replace(";", ":")):
        assert bytes_of(end + ";churn") == [pytest.approx(64 * MIB, rel=0.001)]


def test_table():
    lines = write_profile("--live").stdout.splitlines()
    title = next(index for index, line in enumerate(lines) if "SITE < CALLERS" in line)

    assert re.match(r" +9\d\dK +10 .* leaky_site \(sites.c:\d+\) < leak < serve", lines[title + 1])
    assert any(ODD_NAME in line for line in lines)


# Added to the page: does what a user would, and leaves what it saw in the title.
VISIT = """<script>
const find = name => [...graph.children].find(box => box.textContent === name);
const widths = () => Object.fromEntries([...graph.children].map(
    box => [box.textContent, box.getBoundingClientRect().width / graph.clientWidth]));
const seen = {title: document.title, images: document.images.length, live: widths()};
measure.value = "bytes";
measure.dispatchEvent(new Event("change"));
seen.all = widths();
search.value = "RECUR";
search.dispatchEvent(new Event("input"));
seen.matched = [matched.textContent, graph.querySelectorAll(".match").length];
find("over_a_hole").click();
seen.zoomed = widths();
document.dispatchEvent(new KeyboardEvent("keydown", {key: "Escape"}));
seen.reset = widths();
document.title = JSON.stringify(seen);
</script>"""


def test_flame_graph_in_chromium(tmp_path):
    page = tmp_path / "profile.html"
    write_profile("--live", "-o", page)
    assert not re.search(r"https?:", page.read_text())
    page.write_text(page.read_text() + VISIT)
    browser = Process(
        tool("chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom", page.as_uri())
    seen = json.loads(html.unescape(browser.expect("<title>").removesuffix("</title>")))

    share = 64 * MIB / (128 * MIB + 40 * 765_536)
    assert (seen["title"], seen["images"]) == ("heaptop allocation profile", 0)
    assert seen["live"]["leaky_site"] > 0.99 and "tidy_site" not in seen["live"]
    assert seen["all"][ODD_NAME] == pytest.approx(share, abs=0.01)
    assert seen["matched"] == [f"Matched: 64.00 MiB, {share:.1%}", 4]
    assert seen["zoomed"]["recurse"] == pytest.approx(1) and ODD_NAME not in seen["zoomed"]
    assert seen["reset"] == seen["all"]


def test_unknown_format(tmp_path):
    result = run_heaptop("profile", "-o", tmp_path / "profile.svg", "--", "true")
    assert result.returncode == 2
    assert ".pb.gz, .folded, .html" in result.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".pb.gz", ".folded", ".html", ".txt"])
def test_idle_process(suffix):
    target = Process(workload("profile/glibc"))
    target.expect("ready")
    run = Profiling("-p", target.pid, suffix=suffix)
    run.stop()
    assert " 0 samples" in "".join(run.stderr.complete()) + run.path.read_text(errors="replace")


def test_progress_on_a_terminal():
    target = Process(workload("profile/glibc"))
    target.expect("ready")
    screen, terminal = pty.openpty()
    Process(HEAPTOP, "profile", "-p", target.pid, stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        text = b""
        while b"0 samples, 0 lost" not in text:
            text += shown.read(1000)
