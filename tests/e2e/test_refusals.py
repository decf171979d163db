"""What heaptop cannot do, it says in one line that names the cause and the remedy."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import HEAPTOP, Process, run_heaptop, workload
from native import Native

NOBODY = 65534


def assert_one_line(stderr, cause, remedy):
    lines = [line for line in stderr.splitlines() if not line.startswith("heaptop: tracing")]
    assert len(lines) == 1 and lines[0].startswith("heaptop: "), stderr
    assert re.search(cause, lines[0]) and re.search(remedy, lines[0]), stderr


def assert_refused(result, cause, remedy, status=1):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert "heaptop: tracing" not in result.stderr
    assert_one_line(result.stderr, cause, remedy)


def test_no_root():
    target = Native.launch(cwd="/")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        heaptop = Process(shutil.copy(HEAPTOP, folder), "stat", "-p", target.pid, user=NOBODY)
        assert heaptop.finish(status=1) == []
    assert_one_line("\n".join(heaptop.stderr.all), "root|CAP_", "sudo")


def test_no_such_pid():
    gone = Process("true")
    gone.finish()
    assert_refused(run_heaptop("stat", "-p", gone.pid), f"no .*process.*{gone.pid}", "pgrep")


def test_no_btf():
    target = Native.launch()
    hide = 'mount -t tmpfs tmpfs /sys/kernel/btf && exec "$@"'
    result = run_heaptop("stat", "-p", target.pid,
                         prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
    assert_refused(result, "BTF", "CONFIG_DEBUG_INFO_BTF")


def test_kernel_that_is_too_old(tmp_path):
    """Debian 12 has no such kernel, so this one's types lose the name of a feature of Linux 6.1."""
    types, older = Path("/sys/kernel/btf/vmlinux"), tmp_path / "vmlinux"
    older.write_bytes(types.read_bytes().replace(b"bpf_iter_task_type", b"bpf_iter_task_none"))
    target = Native.launch()
    swap = f'mount --bind {older} {types} && exec "$@"'
    result = run_heaptop("stat", "-p", target.pid,
                         prefix=["unshare", "--mount", "sh", "-c", swap, "sh"])
    assert_refused(result, "too old.*task iterators", r"Linux 6\.1")


@pytest.mark.parametrize("bits, cause, remedy", [(64, "no known allocator", "--allocator"),
                                                 (32, "32-bit", "64")])
def test_target_that_cannot_be_measured(bits, cause, remedy):
    target = Process(workload(f"odd/freestanding-{bits}"))
    target.expect("ready")
    result = run_heaptop("stat", "--format", "json", "-d", "50ms", "-p", target.pid)

    assert_one_line(result.stderr, cause, remedy)
    assert target.popen.poll() is None
    if result.returncode == 0:
        [process] = json.loads(result.stdout)["processes"]
        assert all(heap["bytes"] is None for heap in process["heaps"])
    else:
        assert_refused(result, cause, remedy)


def test_target_that_has_exited():
    target = Process("true")
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert_refused(run_heaptop("stat", "-p", target.pid), f"{target.pid}.*exited", "-- ")


def test_target_that_exits_during_attach():
    """The target lives longer each time, until heaptop has been ready before its end."""
    lifetime = 0.002
    while True:
        target = Process("sleep", f"{lifetime:.4f}")
        result = run_heaptop("stat", "--format", "json", "--exact", "-p", target.pid)
        if result.returncode == 0:
            break
        assert_refused(result, f"{target.pid}.*exited", "-- ")
        lifetime *= 1.3
    [process] = json.loads(result.stdout)["processes"]
    assert (process["pid"], process["exited"]) == (target.pid, True)


@pytest.mark.parametrize("arguments, cause, remedy", [
    (["--exatc"], "--exatc", "--exact|--help"),
    (["-d", "soon"], "soon", "500ms"),
    (["-p", "me"], "me", "such as"),
    (["--format", "xml"], "xml", "json"),
])
def test_bad_option(arguments, cause, remedy):
    assert_refused(run_heaptop("stat", *arguments), cause, remedy, status=2)
