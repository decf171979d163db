"""heaptop does its main job once installed, far from the checkout."""

import json
import os
import re

import pytest

import native
from harness import ROOT, Process, Report, tool
from native import Native, counts

FILES = ["bin/heaptop", "lib/heaptop/libheaptop-preload.so",
         "share/bash-completion/completions/heaptop"]


def run(*command, **options):
    return Process(*command, **options).finish()


def make(clone, *arguments):
    # Unoptimised, as only the build's steps are in question here.
    process = Process("env", "-u", "MAKEFLAGS", "make", f"-j{os.cpu_count()}", "CFLAGS=-O0",
                      *arguments, cwd=clone)
    process.popen.wait()
    process.finish()


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The last commit, built."""
    folder = tmp_path_factory.mktemp("clone")
    run(tool("git"), "clone", f"file://{ROOT}", folder)
    make(folder)
    return folder


def assert_main_job(heaptop, folder):
    """It counts a command through the preload library, and a running process by probes."""
    report = folder / "report.json"
    for source, options in [("preload", []), ("probe", ["--exact", "--no-preload"])]:
        stat = Process(*heaptop, "stat", "--format", "json", "-o", report, *options, "--",
                       *native.command("glibc"), cwd="/")
        target = Native(stat)
        tally = target.run(target.thread(), entry="mixed", count=1000, max=5000)
        stat.finish()
        threads = Report(json.loads(report.read_text())).threads(target.pid, "glibc", source)
        assert counts(threads[tally["tid"]]) == counts(tally)


def test_fresh_clone(clone, tmp_path):
    assert_main_job([clone / "build/heaptop"], tmp_path)
    assert run("git", "status", "--porcelain", cwd=clone) == []


def test_install_under_a_prefix_and_uninstall(clone, tmp_path):
    prefix, stage = tmp_path / "prefix", tmp_path / "stage with spaces"
    make(clone, "install", f"PREFIX={prefix}", f"DESTDIR={stage}")
    assert not prefix.exists()
    (stage / prefix.relative_to("/")).rename(prefix)

    for name in FILES + ["share/man/man1/heaptop.1"]:
        assert (prefix / name).is_file()
    unit = (prefix / "lib/systemd/system/heaptop.service").read_text()
    assert f"\nExecStart={prefix}/bin/heaptop serve" in unit
    assert_main_job([prefix / "bin/heaptop"], tmp_path)

    make(clone, "uninstall", f"PREFIX={prefix}")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_package(clone, tmp_path):
    make(clone, "deb")
    [package] = clone.glob("build/heaptop_*_amd64.deb")
    run("dpkg-deb", "--extract", package, tmp_path)

    assert "libbpf1" in run("dpkg-deb", "--field", package, "Depends")[0]
    for name in FILES + ["share/man/man1/heaptop.1.gz", "../lib/systemd/system/heaptop.service"]:
        assert (tmp_path / "usr" / name).is_file()
    # The package's files lie over /usr for this command alone.
    overlay = f'mount -t overlay -o lowerdir={tmp_path}/usr:/usr overlay /usr && exec "$@"'
    assert_main_job(["unshare", "--mount", "sh", "-c", overlay, "sh", "/usr/bin/heaptop"], tmp_path)


@pytest.mark.parametrize("line, expected", [
    ("p", ["pauses", "profile"]),
    ("stat --ex", ["--exclude", "--exact"]),
    ("serve --web", ["--web.listen-address"]),
    ("stat --web", []),
    ("--format j", ["json"]),
])
def test_bash_completion(line, expected, clone):
    script = r"""
        . /usr/share/bash-completion/bash_completion && . packaging/completion.bash
        COMP_LINE="build/heaptop $1" COMP_POINT=${#COMP_LINE}
        COMP_WORDS=($COMP_LINE) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _heaptop build/heaptop; echo "${COMPREPLY[*]}"
    """
    assert re.findall(r"\S+", run("bash", "-c", script, "bash", line, cwd=clone)[0]) == expected
