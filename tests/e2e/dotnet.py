"""Starts the .NET workload, whose commands are listed in tests/workloads/dotnet/Program.cs."""

import json

from harness import Process, runtime, workload

VERSIONS = [8, 9, 10]
OLD_VERSIONS = [6, 7]

MODES = {
    "workstation": {"DOTNET_gcConcurrent": 1},
    "workstation-blocking": {"DOTNET_gcConcurrent": 0},
    "server": {"DOTNET_gcServer": 1, "DOTNET_gcConcurrent": 1},
    "server-blocking": {"DOTNET_gcServer": 1, "DOTNET_gcConcurrent": 0},
    "single-file": {},
    "standalone": {"DOTNET_GCName": "libclrgc.so"},
}

# The budget of generation 0 would otherwise follow the size of the machine's cache.
ENVIRONMENT = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1, "DOTNET_GCgen0size": "400000"}


def home(version):
    return runtime(f"dotnet{version}", "lib/dotnet")


def command(version, mode="workstation", installed_in=None):
    host = (installed_in or home(version)) / "dotnet"
    if mode == "single-file":
        return [workload(f"dotnet{version}/single/workload")]
    return [host, workload(f"dotnet{version}/workload.dll")]


class Dotnet:
    """Talks to the workload through `process`, which may be a heaptop that started it."""

    def __init__(self, process):
        self.process = process
        self.pid = int(process.expect("ready"))

    @classmethod
    def launch(cls, version, mode="workstation", installed_in=None, **variables):
        return cls(Process(*command(version, mode, installed_in),
                           env=ENVIRONMENT | MODES[mode] | variables))

    def ask(self, *words):
        return json.loads(self.process.ask(" ".join(map(str, words))))

    def bytes(self, *words):
        """Each thread's GetAllocatedBytesForCurrentThread() after a command, by TID."""
        return dict(self.ask(*words))
