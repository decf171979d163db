"""What the preload library adds to a call, beside heaptrack, and what it costs Redis."""

from pathlib import Path

from benchmark import e2e, goal, heaptrack, measure, run, scratch, seconds
import native


def pair_ns(process):
    target = native.Native(process)
    tally = target.run(target.thread(), ms=int(seconds(0.5) * 1000))
    return tally["cpu_ns"] / tally["calls"]


def tight_loop():
    command = native.command("glibc")
    ns = measure("malloc and free", "ns", {
        "alone": lambda: pair_ns(e2e.Process(*command)),
        "heaptop stat --": lambda: pair_ns(e2e.Stat("--", *command)),
        "heaptrack": lambda: pair_ns(heaptrack(*command)),
    }, rounds=9)
    ours, theirs = ns["heaptop stat --"] - ns["alone"], ns["heaptrack"] - ns["alone"]
    goal("ns added to the two calls", ours, at_most=3)
    goal("heaptrack's cost over ours", theirs / max(ours, 0.1), at_least=25)


def redis():
    requests = int(seconds(1) * 1_000_000)

    def request_ns(launch):
        folder = scratch()
        socket, pid_file = folder / "socket", folder / "pid"
        launch(e2e.tool("redis-server"), "--port", 0, "--unixsocket", socket, "--save", "",
               "--dir", folder, "--pidfile", pid_file)
        e2e.wait_until(socket.exists, "redis to listen")
        pid = e2e.wait_until(lambda: pid_file.exists() and pid_file.read_text().strip(), "its PID")

        def cpu_ns():
            return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])

        before = cpu_ns()
        e2e.Process(e2e.tool("redis-benchmark"), "-s", socket, "-t", "set,get", "-n",
                    requests // 2, "-P", 16, "-r", 10_000, "-q").finish()
        return (cpu_ns() - before) / requests

    ns = measure("Redis on jemalloc, the server's CPU time for a request", "ns", {
        "alone": lambda: request_ns(e2e.Process),
        "heaptop stat --": lambda: request_ns(lambda *command: e2e.Stat("--", *command)),
    }, rounds=15)
    goal("slowdown, in percent", ns.percent_over("heaptop stat --", "alone"), at_most=1)


run(tight_loop, redis)
