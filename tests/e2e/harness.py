"""Starts workloads and heaptop, talks to them by lines, and reads reports.

    target = Process(workload("native/glibc"))
    target.expect("ready")
    stat = Stat("--exact", "-p", target.pid)
    target.ask("...")
    heap = stat.report().heap(target.pid, "glibc")

With `Stat("--", command)`, send(), ask() and expect() reach the command. Whatever a test
starts is killed when the test ends.
"""

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEAPTOP_BUILD", ROOT / "build"))
HEAPTOP = Path(os.environ.get("HEAPTOP", BUILD / "heaptop"))
RUNTIMES = ROOT / ".runtimes"

# Only there to turn a hang into a failure: no test should depend on how long something takes.
TIMEOUT = float(os.environ.get("HEAPTOP_TEST_TIMEOUT", 120))

# Put before a command, this runs it as process 1 of new PID and mount namespaces.
NEW_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]

# The shell stays as process 1, to reap orphans. JVMs name their files in /tmp by PID, so those
# of different namespaces must not meet.
_INIT = """jvm_files=/tmp/hsperfdata_root
mkdir -p $jvm_files && mount -t tmpfs -o mode=755 tmpfs $jvm_files || exit
export HEAPTOP_TEST_NAMESPACE="$(readlink /proc/self/ns/pid)"
"$@"; exit"""

_started = []


class Missing(Exception):
    """Something that a test needs is not installed. The test is skipped, or fails in CI."""


def isolated():
    return os.environ.get("HEAPTOP_TEST_NAMESPACE") == os.readlink("/proc/self/ns/pid")


def isolate():
    """Starts this program again in a PID namespace of its own.

    There, "every process" means those of the tests, and none of them outlives the run.
    """
    if isolated():
        return
    if os.geteuid() != 0:
        sys.exit("tracing needs root: run this with sudo")
    command = [*NEW_NAMESPACE, "sh", "-c", _INIT, "init", sys.executable, *sys.orig_argv[1:]]
    os.execvp(command[0], command)


def workload(name):
    """A file that `make workloads` has built."""
    path = BUILD / "workloads" / name
    assert path.exists(), f"{path} is missing: run `make workloads`"
    return path


def runtime(name, program=""):
    """A runtime from scripts/runtimes, or a file in it: runtime("jdk21", "bin/java")."""
    path = RUNTIMES / name / program
    if not path.exists():
        raise Missing(f"{name} is not in .runtimes; `make test` installs it with micromamba")
    return path


def tool(name):
    """A program on PATH."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not path:
        raise Missing(f"{name} is not installed")
    return Path(path)


def wait_until(condition, what):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def children(pid):
    """The PIDs of the processes that `pid` has started."""
    listing = subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE).stdout
    return [int(child) for child in listing.split()]


@contextlib.contextmanager
def cleanup():
    """Kills every Process that is started inside the block, newest first."""
    first = len(_started)
    try:
        yield
    finally:
        while len(_started) > first:
            _started.pop().kill()


class Lines:
    """Drains a pipe, so that its writer never blocks. `all` holds every line so far."""

    def __init__(self, pipe):
        self.all = []
        self._unread = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._drain, args=[pipe], daemon=True)
        self._reader.start()

    def _drain(self, pipe):
        with pipe or contextlib.nullcontext([]) as lines:
            for raw in lines:
                line = raw.decode(errors="surrogateescape").removesuffix("\n")
                self.all.append(line)
                self._unread.put(line)
        self._unread.put(None)

    def next(self):
        """The next unread line, or None at the end."""
        try:
            line = self._unread.get(timeout=TIMEOUT)
        except queue.Empty:
            raise AssertionError(f"no line in {TIMEOUT} s, after {self.all[-10:]}") from None
        if line is None:
            self._unread.put(None)
        return line

    def complete(self):
        """Every line, once all writers have closed the pipe."""
        self._reader.join(TIMEOUT)
        assert not self._reader.is_alive(), "a process still holds the pipe open"
        return self.all


class Process:
    """A child in a process group of its own. `env` adds to ours; other options go to Popen."""

    def __init__(self, *command, env=None, **options):
        self.command = [str(word) for word in command]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        self.popen = subprocess.Popen(self.command, env=environment, start_new_session=True,
                                      **pipes | options)
        self.pid = self.popen.pid
        self.stdout = Lines(self.popen.stdout)
        self.stderr = Lines(self.popen.stderr)
        _started.append(self)

    def describe(self):
        tail = "\n".join(self.stdout.all[-10:] + self.stderr.all[-30:])
        return f"{' '.join(self.command)} (status {self.popen.poll()}) printed:\n{tail}"

    def send(self, line):
        self.popen.stdin.write(f"{line}\n".encode(errors="surrogateescape"))
        self.popen.stdin.flush()

    def read(self):
        line = self.stdout.next()
        assert line is not None, f"no more output: {self.describe()}"
        return line

    def expect(self, prefix):
        """Skips to the next line that starts with `prefix`, and returns the rest of it."""
        while not (line := self.read()).startswith(prefix):
            pass
        return line.removeprefix(prefix).strip()

    def ask(self, line):
        """Sends a line, and returns the next one that comes back."""
        self.send(line)
        return self.read()

    def signal(self, number):
        """Signals the process or, as unshare passes nothing on, unshare's child."""
        if self.command[:len(NEW_NAMESPACE)] == NEW_NAMESPACE and self.popen.poll() is None:
            for child in children(self.pid):
                os.kill(child, number)
        else:
            self.popen.send_signal(number)

    def wait(self):
        """The exit status, negative for a signal."""
        return self.popen.wait(TIMEOUT)

    def close_input(self):
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()

    def finish(self, status=0):
        """Ends the input, expects this exit status, and returns every line of the output."""
        self.close_input()
        assert self.wait() == status, self.describe()
        self.stderr.complete()
        return self.stdout.complete()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.close_input()
        self.wait()


class Heaptop(Process):
    """A tracing command, once it has said that it traces. `prefix` is a command to run it by."""

    def __init__(self, *arguments, prefix=(), **options):
        assert isolated(), "call isolate() first"
        super().__init__(*prefix, HEAPTOP, *arguments, **options)
        while (line := self.stderr.next()) is not None:
            if line.startswith("heaptop: tracing"):
                return
        raise AssertionError(f"never started tracing: {self.describe()}")

    def stop(self, status=0):
        """Interrupts it, if it still runs, and expects this exit status."""
        self.signal(signal.SIGINT)
        assert self.wait() == status, self.describe()

    def next_report(self):
        """The next refresh of `top --format json`."""
        return Report(json.loads(self.read()))

    def report_when(self, condition):
        """The first refresh from here on for which `condition(report)` is true."""
        deadline = time.monotonic() + TIMEOUT
        while not condition(report := self.next_report()):
            assert time.monotonic() < deadline, f"gave up waiting, at {json.dumps(report)[:3000]}"
        return report

    def json_lines(self):
        """Stops it, and returns all that it printed with `--format json`."""
        self.stop()
        return [json.loads(line) for line in self.stdout.complete()]


class Stat(Heaptop):
    """`heaptop stat`, with its JSON report in a file."""

    def __init__(self, *arguments, **options):
        self._folder = tempfile.TemporaryDirectory(prefix="heaptop-test-")
        self._path = Path(self._folder.name, "report.json")
        super().__init__("stat", "--format", "json", "-o", self._path, *arguments, **options)

    def report(self, status=0):
        """Stops tracing now."""
        self.stop(status)
        return Report(json.loads(self._path.read_text()))

    def report_at_exit(self, status=0):
        """Ends the command's input, and waits for the run to end by itself."""
        self.close_input()
        self.wait()
        return self.report(status)

    def kill(self):
        super().kill()
        self._folder.cleanup()


def run_heaptop(*arguments, prefix=(), **options):
    """Runs heaptop to its end. The result has `returncode`, `stdout` and `stderr`."""
    assert isolated(), "call isolate() first"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([str(word) for word in (*prefix, HEAPTOP, *arguments)], text=True,
                          errors="surrogateescape", timeout=TIMEOUT, **options)


def only(items, **wanted):
    """The one dictionary of `items` that has these values. None matches anything."""
    found = [item for item in items
             if all(value is None or item[key] == value for key, value in wanted.items())]
    assert len(found) == 1, f"{len(found)} match {wanted} in {json.dumps(items)[:3000]}"
    return found[0]


class Report(dict):
    """A JSON report. Each look-up must find exactly one match."""

    def process(self, pid=None, comm=None):
        return only(self["processes"], pid=pid, comm=comm)

    def heap(self, pid, name, source=None):
        return only(self.process(pid)["heaps"], name=name, source=source)

    def threads(self, pid, name, source=None):
        """The heap's threads by TID."""
        return {thread["tid"]: thread for thread in self.heap(pid, name, source)["threads"]}

    def collector(self, pid, runtime=None, tid=None):
        return only(self.process(pid)["collectors"], runtime=runtime, tid=tid)
