"""A short run of each fuzzer from a fixed seed. With FUZZ_SECONDS, a long one from a new seed."""

import os
import shutil
import subprocess

import pytest

from harness import BUILD, workload
from targets import RUNTIME_BINARIES

COMMAND_LINES = [
    "stat -p 1,2 -d 1.5 --format json -o file --budget 0.5 --exclude a",
    "top -b -i 500ms -n 3 --sort pid --rows 5 --comm x --cgroup /a",
    "serve --web.listen-address [::1]:9479 --labels pid,thread --expire 2m",
    "profile --live --sample-bytes 512k --no-preload -- ls -l",
    "check --exact --allocator f:2 --pause-probes usdt:a:b,func:c",
]


def fuzz(name, corpus, runs, *options, binary=""):
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    result = subprocess.run(
        [BUILD / "tests/fuzz" / f"fuzz_{name}", corpus, *length, "-timeout=60", "-close_fd_mask=2",
         "-verbosity=0", "-malloc_limit_mb=512", f"-artifact_prefix={BUILD}/{name}-", *options],
        env=os.environ | {"FUZZ_BINARY": str(binary), "G_SLICE": "always-malloc"},
        stderr=subprocess.PIPE, text=True, errors="replace")
    assert result.returncode == 0, f"FUZZ_BINARY={binary}\n{result.stderr[-6000:]}"


@pytest.mark.parametrize("fuzzer", ["binary", "frames"])
def test_whole_files(fuzzer, tmp_path):
    for name in ("odd/freestanding-64", "odd/exceptions", "native/musl-static"):
        shutil.copy(workload(name), tmp_path)
    shutil.copy(BUILD / "libheaptop-preload.so", tmp_path)
    fuzz(fuzzer, tmp_path, 2500)


def test_options(tmp_path):
    for number, line in enumerate(COMMAND_LINES):
        (tmp_path / str(number)).write_text(line.replace(" ", "\n"))
    fuzz("options", tmp_path, 20_000)


@pytest.mark.parametrize("name", RUNTIME_BINARIES)
def test_reads(name, tmp_path):
    fuzz("reads", tmp_path, 8, "-len_control=0", "-max_len=64", binary=RUNTIME_BINARIES[name]())


@pytest.mark.parametrize("name", RUNTIME_BINARIES)
def test_memory(name, tmp_path):
    fuzz("memory", tmp_path, 1000, "-use_value_profile=1", binary=RUNTIME_BINARIES[name]())
