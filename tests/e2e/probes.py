"""Looks at a target from outside, for what a tracer has put there."""

from pathlib import Path


def breakpoints(pid):
    """How many bytes of the process's code differ from the files that it maps."""
    changed = 0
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
            changed += memory.read(len(original)).count(0xcc) - original.count(0xcc)
    return changed
