"""A target with damaged files or memory neither harms heaptop nor spoils another's figures."""

import mmap
import os
import random
import re
import signal
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import jvm
from harness import BUILD, ROOT, Process, Stat, runtime, tool, workload
from native import Native, counts
from profiles import Profiling
from targets import RUNTIME_BINARIES

# A sanitizer keeps freed memory for a while.
MAX_RSS_BYTES = 1000_000_000 if BUILD.name == "sanitize" else 250_000_000
ELF_HEADER_BYTES = 64
SECTION_HEADER_BYTES = 64


def trace_beside_a_good_process(bad_pid, meanwhile=lambda: None):
    good = Native.launch("jemalloc")
    tid = good.thread()
    stat = Stat("--exact", "-p", f"{bad_pid},{good.pid}")
    meanwhile()
    tally = good.run(tid, entry="mixed", count=500, max=3000)
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{stat.pid}/status").read_text())[1]
    report = stat.report()

    assert counts(report.threads(good.pid, "jemalloc")[tid]) == counts(tally)
    assert report.heap(good.pid, "jemalloc")["accuracy"] == "exact"
    assert int(peak_kb) * 1024 < MAX_RSS_BYTES
    return report


def map_as_code(original, paths):
    segments = subprocess.check_output(["readelf", "-lW", original], text=True)
    offset = int(re.search(r"LOAD +(0x\w+) .* R E ", segments)[1], 16) & -mmap.PAGESIZE
    mapper = Process(sys.executable, ROOT / "tests/workloads/odd/mapper.py", offset, *paths)
    mapper.expect("ready")
    return mapper


def tables(image):
    """The offset and size of each program header and section header, as Elf64_Ehdr gives them."""
    segments, sections, segment_size, segment_count, _, section_count = \
        struct.unpack_from("<QQ6x4H", image, 32)
    return ([segments + i * segment_size for i in range(segment_count)],
            [sections + i * SECTION_HEADER_BYTES for i in range(section_count)])


def damaged_copies(image, seed):
    """Yields contents, and the size that the file is then given."""
    choose = random.Random(seed)
    segments, sections = tables(image)
    for size in (0, ELF_HEADER_BYTES, choose.randrange(len(image)), len(image) - 100):
        yield image[:size], size

    # Every segment and section claims to be so large, and the sparse file really is.
    for claim in (1 << 28, 1 << 40):
        copy = bytearray(image)
        for header in segments + sections:
            struct.pack_into("<Q", copy, header + 32, claim)  # p_filesz and sh_size alike
        yield copy, 2 * claim

    for _ in range(2):
        copy = bytearray(image)
        for header in choose.sample(segments + sections, 6):
            copy[header + choose.randrange(48)] = choose.randrange(256)
        for at in choose.sample(range(4096, len(image)), min(len(image) // 200, 20_000)):
            copy[at] = choose.randrange(256)
        yield copy, len(copy)


@pytest.mark.parametrize("name", [name for name in RUNTIME_BINARIES if name != "v8"])
def test_truncated_huge_and_garbled_binaries(name, tmp_path):
    original = RUNTIME_BINARIES[name]()
    paths = []
    for number, (contents, size) in enumerate(damaged_copies(original.read_bytes(), name)):
        paths.append(tmp_path / str(number) / original.name)
        paths[-1].parent.mkdir()
        paths[-1].write_bytes(contents)
        os.truncate(paths[-1], size)
    mapper = map_as_code(original, paths)
    for path in paths:
        path.unlink()

    trace_beside_a_good_process(mapper.pid)
    mapper.finish()


@pytest.mark.parametrize("name", ["tcmalloc", "hotspot"])
def test_binary_that_changes_while_it_is_read(name, tmp_path):
    original = RUNTIME_BINARIES[name]()
    image, path = original.read_bytes(), tmp_path / original.name
    path.write_bytes(image)
    mapper = map_as_code(original, [path])
    done = threading.Event()

    def rewrite():
        choose = random.Random(1)
        with open(path, "r+b", buffering=0) as file:
            while not done.wait(choose.random() / 200):
                size = file.truncate(choose.randrange(len(image)))
                os.pwrite(file.fileno(), image[size:], size)

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for _ in range(3):
            trace_beside_a_good_process(mapper.pid)
    finally:
        done.set()
        writer.join()
    mapper.finish()


@pytest.mark.parametrize("link", ["inside", "absolute", "relative", "magic"])
def test_path_in_a_container_cannot_lead_outside(link, tmp_path):
    """Only the debug file names job_run, and the container's link to that file may point out."""
    root = tmp_path / "container"
    (root / "proc").mkdir(parents=True)
    debug = (root if link == "inside" else tmp_path) / "hidden" / "program.debug"
    debug.parent.mkdir()
    program = workload("native/musl-static")
    subprocess.check_call(["objcopy", "--only-keep-debug", program, debug])
    subprocess.check_call(["objcopy", "--strip-debug", "--strip-symbol=job_run",
                           f"--add-gnu-debuglink={debug}", program, root / "program"])
    (root / debug.name).symlink_to({"inside": "/hidden/program.debug",
                                    "absolute": debug,
                                    "relative": "../hidden/program.debug",
                                    "magic": f"/proc/self/root{debug}"}[link])
    enter = (f"mount --bind {root} {root}; cd {root}; mount -t proc proc proc; mkdir old;"
             "pivot_root . old; exec /program")
    target = Native(Process("unshare", "--mount", "sh", "-ec", enter))
    tid = target.thread()
    run = Profiling("--exact", "--sample-bytes", "4k", "-p", target.pid)
    target.run(tid, count=1000, min=1000)
    profile = run.profile()

    assert profile.within("worker_main")
    assert bool(profile.within("job_run")) == (link == "inside")


# Each of these says "ready", and then waits.
WAITING_RUNTIMES = {
    "jemalloc": lambda: [workload("native/jemalloc")],
    "hotspot-8": lambda: jvm.command(8, "Serial", "-Xms8m"),
    "hotspot": lambda: jvm.command("system", "Serial", "-Xms8m"),
    "hotspot-bare": lambda: jvm.command("bare", "Serial", "-Xms8m"),
    "v8": lambda: [runtime("node26", "bin/node"), "-e",
                   "console.log('ready'); process.stdin.resume()"],
    "cpython": lambda: [sys.executable, "-uc", "print('ready'); input()"],
    "ruby": lambda: [tool("ruby"), "-e", "puts 'ready'; $stdout.flush; gets"],
}

GARBAGE = {
    "random": lambda address: random.Random(address).randbytes(mmap.PAGESIZE),
    "cyclic": lambda address: struct.pack("<Q", address) * (mmap.PAGESIZE // 8),
    "unmapped": lambda address: struct.pack("<Q", 0x1000) * (mmap.PAGESIZE // 8),
}


def overwrite_memory(pid, garbage, spare_files):
    """Fills each resident, private, writable page of a stopped child."""
    present = 1 << 63  # in /proc/PID/pagemap
    with open(f"/proc/{pid}/mem", "wb", buffering=0) as memory, \
            open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pages:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode, _, _, inode = line.split()[:5]
            if mode != "rw-p" or (spare_files and inode != "0"):
                continue
            start, end = (int(edge, 16) // mmap.PAGESIZE for edge in span.split("-"))
            entries = os.pread(pages.fileno(), (end - start) * 8, start * 8)
            for page, [entry] in enumerate(struct.iter_unpack("<Q", entries), start):
                if entry & present:
                    os.pwrite(memory.fileno(), garbage(page * mmap.PAGESIZE), page * mmap.PAGESIZE)


@pytest.mark.parametrize("name", WAITING_RUNTIMES)
@pytest.mark.parametrize("kind", GARBAGE)
def test_garbage_in_runtime_structures(name, kind):
    """First the structures go bad under heaptop; then it meets them, and their roots, that way."""
    target = Process(*WAITING_RUNTIMES[name]())
    target.expect("ready")
    target.signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)

    garbage = GARBAGE[kind]
    trace_beside_a_good_process(target.pid, lambda: overwrite_memory(target.pid, garbage, True))
    trace_beside_a_good_process(target.pid)
    overwrite_memory(target.pid, garbage, False)
    report = trace_beside_a_good_process(target.pid)

    # It has not run, so any other figure would be made up.
    for heap in report.process(target.pid)["heaps"]:
        assert heap["bytes"] in (0, None)
