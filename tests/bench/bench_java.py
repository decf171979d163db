"""What an allocation-heavy JVM loses to heaptop in default mode."""

from benchmark import e2e, goal, measure, run, seconds
from jvm import Jvm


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
    goal("slowdown, in percent", rate.percent_over("alone", "heaptop"), at_most=1)


def system_jdk():
    throughput("system", "G1")


def oldest_jdk():
    throughput(8, "Parallel")


def newest_jdk():
    throughput(25, "Z")


def beside_javagc():
    """On a private copy of the JVM, which has javagc's USDT probes. Both print every pause."""
    target = Jvm.launch("stripped", "Serial", "-Xmn2m")
    target.ask("churn", 2000)

    def javagc():
        e2e.Process("stdbuf", "-oL", e2e.tool("javagc"), "-p", target.pid, "-t", 1).expect("TIME")

    def churn(attach):
        attach()
        return target.ask("churn", int(seconds(1) * 1000)) / 1e6

    rate = measure("collections of a 2 MB young generation", "M objects/s", {
        "alone": lambda: churn(lambda: None),
        "heaptop pauses": lambda: churn(lambda: e2e.Heaptop("pauses", "-p", target.pid)),
        "javagc": lambda: churn(javagc)}, rounds=15)
    rate.percent_over("alone", "javagc")
    goal("slowdown, in percent", rate.percent_over("alone", "heaptop pauses"), at_most=2)


run(system_jdk, oldest_jdk, newest_jdk, beside_javagc)
