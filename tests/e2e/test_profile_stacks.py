"""Native stacks: unwinding without frame pointers, names, lines, and where debug files may be."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import NEW_NAMESPACE, ROOT, Process, tool, workload
from native import Native
from profiles import CUT_STACK, Profiling

SOURCE = ROOT / "tests/workloads/profile/sites.c"


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"line: {mark} " in line)


def run_job(command, job, meanwhile=lambda: None):
    """The largest sample of a process that has exited when the profile ends."""
    target = Process(*command)
    target.expect("ready")
    run = Profiling("--exact", "-p", target.pid)
    meanwhile()
    target.ask(job)
    target.finish()
    return run.profile_at_exit().largest()


def assert_deep(sample, depth=5):
    wanted = ["churn"] + ["recurse"] * (depth + 1) + ["over_a_hole", "serve"]
    assert sample.functions[:len(wanted)] == wanted
    assert CUT_STACK not in sample.functions
    frames = [sample.frames[index] for index in (0, 1, depth + 2)]
    assert [frame.line for frame in frames] == [line_of(m) for m in ("malloc", "inlined", "call")]
    assert {Path(frame.file).name for frame in frames} == {SOURCE.name}


@pytest.mark.parametrize("thread", [[], ["main"]], ids=["thread", "main"])
@pytest.mark.parametrize(
    "build", ["glibc", "glibc-static", "musl", "jemalloc", "tcmalloc", "mimalloc"])
def test_stack_by_probes(build, thread):
    assert_deep(run_job([workload(f"profile/{build}"), *thread], "deep 5"))


@pytest.mark.parametrize("build", ["glibc", "musl", "jemalloc"])
def test_stack_by_preload(build):
    run = Profiling("--", workload(f"profile/{build}"))
    run.expect("ready")
    run.ask("deep 300")
    assert_deep(run.profile_at_exit().largest(), 300)


@pytest.mark.parametrize("options", [[], ["--exact", "--no-preload"]])
def test_stack_through_musl(options):
    """It has no unwind tables and no frame pointers."""
    run = Profiling("--sample-bytes", "1", *options, "--", workload("native/musl"))
    target = Native(run)
    target.run(target.thread(), entry="strdup", count=100, min=2000)
    assert run.profile_at_exit().largest().functions[:3] == ["strdup", "call", "call_with_text"]


def test_cut_stack_is_marked():
    run = Profiling("--", workload("profile/glibc"))
    run.expect("ready")
    run.ask("deep 20000")
    profile = run.profile_at_exit()

    assert profile.largest().functions[-2:] == ["recurse", CUT_STACK]
    assert " 1 with a cut stack" in profile.comments[0]


def test_stack_through_a_signal_and_the_c_library():
    sample = run_job([workload("profile/glibc"), "main"], "signal 0")
    own = [name for name in sample.functions if name in ("in_handler", "raiser", "main", "_start")]
    assert own == ["in_handler", "raiser", "main", "_start"]
    # Only libc6-dbg, found by build ID, has this name.
    assert "__libc_start_call_main" in sample.functions


def test_rust_names():
    sample = run_job([workload("profile/glibc")], "rust 0")
    assert sample.functions[1:3] == ["shop::cart::add", "shop::cart::checkout"]


def test_cxx_names():
    functions = run_job([workload("profile/shop")], "").functions
    assert functions[0].startswith("std::") and "allocate" in functions[0]
    assert functions[functions.index("shop::Cart<long>::fill") + 1] == "main"
    assert "std::vector<long, std::allocator<long> >::reserve" in functions


def split(folder, name="program", build_id=True):
    """A stripped static program and the debug file that it links to."""
    program, debug = folder / name, folder / f"{name}.debug"
    shutil.copy(workload("profile/glibc-static"), program)
    if not build_id:
        subprocess.run(["objcopy", "-R", ".note.gnu.build-id", program], check=True)
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug],
                   check=True)
    subprocess.run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program],
                   check=True)
    return program, debug


def has_lines(sample):
    return any(frame.line for frame in sample.frames)


@pytest.mark.parametrize("build_id", [True, False])
def test_debug_file_beside_a_deleted_program(tmp_path, build_id):
    program, _ = split(tmp_path, build_id=build_id)
    assert_deep(run_job([program], "deep 5", program.unlink))


def test_stripped_program(tmp_path):
    program = tmp_path / "bare"
    subprocess.run(["strip", workload("profile/glibc"), "-o", program], check=True)
    functions = run_job([program], "deep 5").functions
    assert functions[0].startswith("bare+0x") and functions[:6] == [functions[0]] * 6
    assert functions[6] != functions[0] and CUT_STACK not in functions


def in_container(root):
    script = "mount --bind $0 $0 && cd $0 && mkdir old && pivot_root . old && exec /program"
    return [*NEW_NAMESPACE, "sh", "-c", script, root]


@pytest.mark.parametrize("leads_out", [False, True])
def test_debug_file_in_a_container(tmp_path, leads_out):
    root = tmp_path / "root"
    (root / "usr/lib/debug").mkdir(parents=True)
    _, debug = split(root)
    if leads_out:
        outside = debug.rename(tmp_path / debug.name)
        debug.symlink_to(outside)
        (root / "usr/lib/debug" / debug.name).symlink_to(f"../../../../{debug.name}")
        (root / ".debug").mkdir()
        os.mkfifo(root / ".debug" / debug.name)
    else:
        debug.rename(root / "usr/lib/debug" / debug.name)
    sample = run_job(in_container(root), "deep 5")

    assert "over_a_hole" in sample.functions
    assert has_lines(sample) != leads_out


def test_debug_file_in_a_chroot(tmp_path):
    split(tmp_path)
    assert_deep(run_job([tool("chroot"), tmp_path, "/program"], "deep 5"))


@pytest.mark.parametrize("leads_out", [False, True])
def test_file_shared_by_dwz(tmp_path, leads_out):
    root = tmp_path / "root"
    root.mkdir()
    copies = [shutil.copy(workload("profile/glibc-static"), root / name)
              for name in ("program", "twin")]
    shared = (tmp_path if leads_out else root) / "shared.debug"
    link = shared if leads_out else "/shared.debug"
    subprocess.run([tool("dwz"), "-m", shared, "-M", link, *copies], check=True)
    sample = run_job(in_container(root), "deep 5")

    assert sample.functions[0] == ("recurse" if leads_out else "churn")


@pytest.mark.parametrize("seed", range(4))
def test_damaged_debug_file(tmp_path, seed):
    program, debug = split(tmp_path)
    subprocess.run(["objcopy", "--decompress-debug-sections", debug], check=True)
    data, dice = bytearray(debug.read_bytes()), random.Random(seed)
    for _ in range(100):
        data[dice.randrange(4096, 20_000)] = dice.randrange(256)
    debug.write_bytes(data[:len(data) // 2] if seed == 0 else data)
    assert "over_a_hole" in run_job([program], "deep 5").functions
