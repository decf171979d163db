"""Maps files as code, as a loader would but whatever they hold, and waits for its input to end.

Arguments: the offset of the code in the files, then their paths.
"""

import ctypes
import mmap
import os
import sys

map_file = ctypes.CDLL(None).mmap
map_file.restype = ctypes.c_ssize_t
map_file.argtypes = [ctypes.c_void_p, ctypes.c_size_t] + [ctypes.c_int] * 3 + [ctypes.c_long]

for path in sys.argv[2:]:
    assert map_file(None, 1 << 25, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE,
                    os.open(path, os.O_RDONLY), int(sys.argv[1])) != -1
print("ready", flush=True)
sys.stdin.read()
