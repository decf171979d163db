""".NET profiles: shares, types and stacks, and what the diagnostics session does to the process."""

import contextlib
import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from dotnet import ENVIRONMENT, MODES, VERSIONS, Dotnet, home
from harness import NEW_NAMESPACE, Process, Stat, children, wait_until, workload
from profiles import CUT_STACK, NO_STACK, Profiling

UNKNOWN_METHOD = "[unknown method]"
UNITS_PER_GIB = 16384


def command(version):
    return [home(version) / "dotnet", workload(f"dotnet{version}/sites.dll")]


def launch(version, prefix=(), **variables):
    target = Process(*prefix, *command(version), env=ENVIRONMENT | variables)
    target.expect("ready")
    return target


def sessions(pid):
    """The runtime has a thread for each, and one of that name to serve requests."""
    names = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((thread / "comm").read_text())
    return names.count(".NET EventPipe\n") - 1


def sockets(pid):
    count = 0
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            count += os.readlink(descriptor).startswith("socket:")
    return count


def attach(pid, *options):
    run = Profiling(*options, "-p", pid)
    wait_until(lambda: sessions(pid) >= 2, "the sessions")
    return run


def managed(run):
    profile = run.profile()
    samples = profile.where(heap="coreclr")
    samples.comments = profile.comments
    return samples


# Before .NET 10 the runtime's samples are not random. docs/profiles-dotnet.md has the errors.
@pytest.mark.parametrize("version, order, tolerance", [
    (10, "interleaved", 0.03), (10, "phased", 0.03), (10, "shuffled", 0.03),
    (8, "phased", 0.03), (8, "shuffled", 0.1),
])
def test_equal_sites(version, order, tolerance):
    target = launch(version)
    run, stat = attach(target.pid), Stat("-p", target.pid)
    allocated = int(target.ask(f"{order} {UNITS_PER_GIB}"))
    profile = managed(run)
    small, large = (profile.within(f"Shop.Sites.{site}Site").bytes for site in ("Small", "Large"))
    print(f"small: {small / (small + large):.2%}")

    assert small / (small + large) == pytest.approx(0.5, abs=tolerance)
    assert profile.of_type("Shop.Size64").bytes == pytest.approx(small, rel=0.001)
    assert profile.bytes == pytest.approx(allocated, rel=0.001)
    assert profile.bytes == pytest.approx(stat.report().heap(target.pid, "coreclr")["bytes"],
                                          rel=0.001)
    assert profile.within(NO_STACK).bytes < 0.02 * allocated
    assert any("fixed steps" in note for note in profile.comments) == (version < 10)


def allocate_until(target, work, events_on):
    allocated = int(target.ask(work))
    while (sessions(target.pid) >= 2) != events_on:
        allocated += int(target.ask(work))
        assert allocated < 256 << 30, f"the events are never {'on' if events_on else 'off'}"
    return allocated


@pytest.mark.parametrize("version", [8, 10])
def test_events_are_off_at_times_in_a_fast_process(version):
    """SmallSite is compiled in a gap. The shares depend on timing, so a benchmark has those."""
    target = launch(version, DOTNET_TieredCompilation=0)
    run = attach(target.pid)
    allocated = allocate_until(target, "large 512", events_on=False)
    for events_on in True, False, True, False:
        allocated += allocate_until(target, "small 128", events_on)
    profile = managed(run)
    small, large = (profile.within(f"Shop.Sites.{site}Site").bytes for site in ("Small", "Large"))

    assert small > 0 and large > 0
    assert small + large == pytest.approx(allocated, rel=0.002)
    assert any("events were off" in note for note in profile.comments)
    wait_until(lambda: not sessions(target.pid), "the end of every session")


def test_seven_doubling_types():
    """The smallest gets 5,000 samples, which puts 5% at 3.5 standard deviations."""
    rounds = 8_000_000
    target = launch(10)
    run = attach(target.pid, "--exact")
    allocated = int(target.ask(f"doubling {rounds}"))
    profile = managed(run)

    assert not any("events were off" in note for note in profile.comments)
    assert allocated == pytest.approx(rounds * 127 * 64, rel=0.0001)
    for size in (64 << doublings for doublings in range(7)):
        samples = profile.of_type(f"Shop.Size{size}")
        print(f"{size}: {samples.objects / rounds - 1:+.2%}")
        assert samples.objects == pytest.approx(rounds, rel=0.05)
        assert samples.bytes == pytest.approx(rounds * size, rel=0.05)


@pytest.mark.parametrize("version", VERSIONS)
def test_types_and_stacks(version):
    """Some methods are compiled or first called before the profile starts, and some after."""
    target = launch(version, DOTNET_TieredCompilation=0)
    target.ask("frameless 1")
    run = attach(target.pid)
    for work in "types 20", "frameless 20000", "precompiled 5000", "deep 200", "emitted 9000":
        target.ask(work)
    profile = managed(run)

    for name, size in {"System.Byte[]": 128, "System.Byte[][]": 104, "System.Byte[][,]": 104,
                       "Shop.Generic<System.Int32>": 32, "Shop.Generic<System.Int32>[]": 104,
                       "Shop.Generic<System.Int32>[,]": 112}.items():
        samples = profile.within("Shop.Sites.Types").of_type(name)
        assert samples.objects > 0, f"no {name} in {profile.within('Shop.Sites.Types')}"
        assert samples.bytes / samples.objects == pytest.approx(size, rel=0.05), name
    frameless = profile.of_type("Shop.Size1024").largest().functions
    assert frameless[:3] == [f"Shop.Sites.{name}" for name in ("Inner", "Middle", "Outer")]
    assert "Shop.Sites.Main" in frameless[-2:]
    precompiled = profile.within("Shop.Sites.Precompiled").of_type("System.String").largest()
    assert "System.Convert.ToBase64String" in precompiled.functions
    assert profile.of_type("System.Char[]").largest().functions[0] == "dynamicClass.Emitted"
    assert profile.within("Shop.Sites.Recurse").largest().functions[-1] == CUT_STACK
    assert not profile.within(UNKNOWN_METHOD)


@pytest.mark.parametrize("version, mode", [(8, "server"), (10, "single-file")])
def test_other_kinds_of_process(version, mode):
    target = Dotnet.launch(version, mode)
    run = attach(target.pid)
    target.ask("garbage", "small", 5_000_000)
    profile = managed(run)

    assert any(function.endswith(".Main") or function.endswith(".StartCallback")
               for function in profile.largest().functions)
    assert not profile.within(UNKNOWN_METHOD)


@pytest.mark.parametrize("version", [8, 10])
def test_a_command(version):
    run = Profiling("--", *command(version), env=ENVIRONMENT | MODES["workstation"])
    pid = int(run.expect("ready"))
    # The threads of sessions that begin during start-up take the main thread's name.
    wait_until(lambda: sockets(pid) >= 3, "the listener and two sessions")
    allocated = int(run.ask("small 4000"))
    profile = run.profile_at_exit().where(heap="coreclr")

    assert profile.within("Shop.Sites.SmallSite").bytes == pytest.approx(allocated, rel=0.02)


def test_a_process_that_is_killed():
    target = launch(10)
    run = attach(target.pid)
    allocated = int(target.ask("small 4000"))
    target.kill()

    assert managed(run).of_type("Shop.Size64").bytes == pytest.approx(allocated, rel=0.02)


def test_a_container():
    """It has a PID and a folder of its own, which lies behind an absolute link."""
    script = ('mount -t tmpfs tmpfs /mnt && mkdir "/mnt/a b" && ln -s "/mnt/a b" /mnt/link && '
              'exec unshare --net setpriv --reuid 65534 --inh-caps +dac_override '
              '--ambient-caps +dac_override "$@"')
    target = launch(10, prefix=[*NEW_NAMESPACE, "sh", "-c", script, "sh"], TMPDIR="/mnt/link")
    [pid] = children(target.pid)
    run = attach(pid)
    allocated = int(target.ask("small 4000"))

    assert managed(run).within("Shop.Sites.SmallSite").bytes == pytest.approx(allocated, rel=0.02)


def profile_without_samples(target):
    run = Profiling("-d", "1", "-p", target.pid)
    target.ask("small 100")
    run.wait()
    profile = run.profile()
    assert {sample.functions[0] for sample in profile.where(heap="coreclr")} <= {NO_STACK}
    return "\n".join(profile.comments)


def test_diagnostics_turned_off():
    notes = profile_without_samples(launch(10, DOTNET_EnableDiagnostics=0))

    assert "DOTNET_EnableDiagnostics=0" in notes


def test_an_impostor_on_the_socket_is_sent_nothing():
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as impostor:
        target = launch(10, TMPDIR=folder)
        [path] = Path(folder).glob("dotnet-diagnostic-*")
        path.unlink()
        impostor.bind(str(path))
        impostor.listen(1000)

        assert "another process listens" in profile_without_samples(target)
        with impostor.accept()[0] as connection:
            assert connection.recv(100) == b""


def state_of(pid, folder):
    return sessions(pid), sockets(pid), sorted(os.listdir(folder))


@pytest.mark.parametrize("version", [8, 10])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_process_is_left_as_it_was(version, ending):
    with tempfile.TemporaryDirectory() as folder:
        target = launch(version, TMPDIR=folder)
        before = state_of(target.pid, folder)
        run = attach(target.pid)
        target.ask("small 1000")
        run.signal(ending)
        run.wait()

        wait_until(lambda: state_of(target.pid, folder) == before, f"{before}")
        target.finish()


def test_sessions_end_by_their_next_event_if_the_guards_are_killed_too():
    target = launch(10)
    run = attach(target.pid)
    target.ask("small 1000")
    run.signal(signal.SIGSTOP)
    for guard in children(run.pid):
        os.kill(guard, signal.SIGKILL)
    run.kill()

    wait_until(lambda: target.ask("emitted 1000") and not sessions(target.pid), "their end")
    target.finish()


def test_a_process_that_is_frozen_throughout():
    target = launch(10)
    target.signal(signal.SIGSTOP)
    run = Profiling("-d", "0.2", "-p", target.pid)
    assert run.wait() == 0
    target.signal(signal.SIGCONT)

    later = attach(target.pid)
    allocated = int(target.ask("small 4000"))
    assert managed(later).of_type("Shop.Size64").bytes == pytest.approx(allocated, rel=0.02)
    wait_until(lambda: not sessions(target.pid), "the end of every session")
    target.finish()


@pytest.mark.parametrize("version", [8, 10])
def test_a_stopped_heaptop_does_not_keep_the_process_from_exiting(version):
    target = launch(version)
    run = attach(target.pid)
    run.signal(signal.SIGSTOP)
    target.ask("small 16000")

    target.finish()


def test_sampling_resumes_with_heaptop():
    target = launch(10)
    run = attach(target.pid)
    target.ask("small 1000")
    run.signal(signal.SIGSTOP)
    wait_until(lambda: not sessions(target.pid), "the sessions' end")
    run.signal(signal.SIGCONT)
    wait_until(lambda: sessions(target.pid) >= 2, "new sessions")
    allocated = int(target.ask("frameless 500000"))

    assert managed(run).within("Shop.Sites.Inner").bytes == pytest.approx(allocated, rel=0.1)
