"""`heaptop check`: what would be measured, and what is missing."""

import json
import shutil
from pathlib import Path

import pytest

from harness import BUILD, Process, only, run_heaptop, workload
from languages import Workload, go, python
from native import Native


def check(*arguments, status=0, **options):
    result = run_heaptop("check", "--format", "json", *arguments, **options)
    assert result.returncode == status, result.stdout + result.stderr
    findings = json.loads(result.stdout)
    assert findings["ready"] == (status == 0)
    return findings


def recognised(process, adapter):
    return only([plan for binary in process["binaries"] for plan in binary["recognised"]],
                adapter=adapter)


def test_lists_each_binary_and_site_and_what_is_unknown():
    target = Workload(*python("python"))
    [process] = check("-p", target.pid)["processes"]
    maps = [line.split() for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines()]
    plan = recognised(process, "cpython")

    assert {binary["path"] for binary in process["binaries"]} == \
        {fields[5] for fields in maps if "x" in fields[1] and fields[4] != "0"}
    assert [(site["role"], site["label"], site["emulated"]) for site in plan["sites"]] == [
        ("pause begin", "usdt:python:gc__start", True), ("pause end", "usdt:python:gc__done", True)]
    assert plan["collector"]["unknown"] is None and "no total" in plan["heap"]["unknown"]
    assert recognised(process, "native")["heap"]["name"] == "glibc"

    text = run_heaptop("check", "-p", target.pid).stdout
    assert all(binary["path"] in text for binary in process["binaries"])
    assert all(f"{site['address']:#x}" in text for site in plan["sites"])
    assert plan["heap"]["unknown"] in text and text.endswith("Ready to trace.\n")


def test_says_that_the_preload_library_counts():
    target = Native.launch(env={"LD_PRELOAD": BUILD / "libheaptop-preload.so"})
    [process] = check("-p", target.pid)["processes"]

    assert "library counts" in recognised(process, "preload")["notes"][0]
    assert "probes are left out" in recognised(process, "native")["notes"][0]


def test_follows_the_options():
    target = Workload(*go("go"))
    plans = [recognised(check(*options, "-p", target.pid)["processes"][0], "go")
             for options in [[], ["--exact"]]]

    assert [plan["heap"]["source"] for plan in plans] == ["counter", "probe"]
    assert all(site["emulated"] for site in plans[0]["sites"])
    [problem] = check("--allocator", "nothing:1", "-p", target.pid, status=1)["processes"][0][
        "problems"]
    assert "no function nothing" in problem


@pytest.mark.parametrize("old, new, cause", [
    (b"runtime.stopTheWorldWithSema\0", b"runtime.stopTheWorldWithSemi\0", "not recognised"),
    (b"go1.21", b"go1.16", "Go 1.16 is older"),
])
def test_a_runtime_that_is_not_recognised_is_unknown(tmp_path, old, new, cause):
    [original] = go("go1.21")
    program = Path(shutil.copy(original, tmp_path / "odd\x1b[0mname"))
    program.write_bytes(original.read_bytes().replace(old, new))
    target = Workload(program)
    plan = recognised(check("-p", target.pid)["processes"][0], "go")

    assert cause in plan["collector"]["unknown"] and not plan["sites"]
    assert "\x1b" not in run_heaptop("check", "-p", target.pid).stdout


def test_a_missing_process_does_not_hide_the_others():
    target = Process(workload("custom/awkward"))
    target.expect("ready")
    gone, found = check("-p", f"4194303,{target.pid}", status=1)["processes"]

    assert "no such process" in gone["problems"][0]
    assert found["comm"] == "awkward" and not found["problems"]


def test_names_a_missing_capability():
    without = ["setpriv", "--bounding-set", "-bpf,-perfmon,-sys_admin"]
    features = check(status=1, prefix=without)["features"]
    missing = [feature for feature in features if feature["required"] and not feature["available"]]

    assert "CAP_" in missing[0]["name"] + missing[0]["detail"]
    assert "MISSING" in run_heaptop("check", prefix=without).stdout


def test_names_kernel_lockdown():
    pretend = """mount -t tmpfs tmpfs /sys/kernel/security &&
        echo 'none integrity [confidentiality]' > /sys/kernel/security/lockdown && exec "$@" """
    features = check(status=1, prefix=["unshare", "--mount", "sh", "-c", pretend, "sh"])["features"]

    assert any("lockdown" in (feature["name"] + feature["detail"]).lower()
               for feature in features if not feature["available"])
