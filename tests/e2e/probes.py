"""Looks at a target from outside, for what a tracer has put there."""

import os
import re
from pathlib import Path


def mapped_code(pid):
    """For each piece of code from a file: its address, the file's bytes and the process's."""
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode, offset, _, inode = line.split()[:5]
            if "x" not in mode or inode == "0":
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
                file.seek(int(offset, 16))
                original = file.read(end - start)
            memory.seek(start)
            yield start, original, memory.read(len(original))


def breakpoint_addresses(pid):
    """Where the process's code has a trap that the files it maps have not."""
    return {start + match.start() for start, original, now in mapped_code(pid) if now != original
            for match in re.finditer(b"\xcc", now) if original[match.start()] != 0xcc}


def breakpoints(pid):
    return len(breakpoint_addresses(pid))


def disarming_waiter(pid):
    """Returns a function that spins until the present breakpoints are gone."""
    addresses = breakpoint_addresses(pid)
    assert addresses

    def wait():
        with open(f"/proc/{pid}/mem", "rb") as memory:
            for address in addresses:
                while os.pread(memory.fileno(), 1, address) == b"\xcc":
                    pass

    return wait
