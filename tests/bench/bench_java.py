"""What an allocation-heavy JVM loses to heaptop in default mode."""

from harness import e2e, goal, measure, run, seconds
from e2e.jvm import Jvm


def throughput(jdk, collector):
    # One JVM serves every run, so that differences between compilations do not count.
    target = Jvm.launch(jdk, collector)
    target.ask("churn", 2000)

    def churn(traced):
        stat = e2e.Stat("-p", target.pid) if traced else None
        objects = target.ask("churn", int(seconds(1) * 1000))
        if stat:
            assert stat.report().collector(target.pid, "hotspot")["pauses"] > 0
        return objects / 1e6

    rate = measure(f"JDK {jdk}, {collector}", "M objects/s",
                   {"alone": lambda: churn(False), "heaptop": lambda: churn(True)}, rounds=15)
    goal("throughput lost, in percent", 100 * (1 - rate["heaptop"] / rate["alone"]), at_most=1)


def system_jdk():
    throughput("system", "G1")


def oldest_jdk():
    throughput(8, "Parallel")


def newest_jdk():
    throughput(25, "Z")


run(system_jdk, oldest_jdk, newest_jdk)
