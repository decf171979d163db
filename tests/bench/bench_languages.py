"""What default mode costs an allocation-heavy program in Go, JavaScript, Python and Ruby."""

from benchmark import e2e, goal, measure, run, seconds
import languages

SAMPLE = 2_000_000


def slowdown(name, command, work="time", duration=1, rounds=11):
    # One process serves every run, so that differences between heaps do not count.
    target = languages.Workload(*command)
    objects = int(SAMPLE * seconds(duration) / min(target.do(work, SAMPLE) for _ in range(3)))
    costs = []

    def churn(traced):
        stat = e2e.Stat("-p", target.pid) if traced else None
        elapsed = target.do(work, objects)
        if stat:
            process = stat.report().process(target.pid)
            pauses = sum(collector["pauses"] for collector in process["collectors"])
            assert pauses > 0
            costs.append((pauses / elapsed, process["probe_ns"] / elapsed / 1e7))
        return elapsed * 1e9 / objects

    ns = measure(name, "ns per object",
                 {"alone": lambda: churn(False), "heaptop": lambda: churn(True)}, rounds)
    print("  {:,.0f} pauses a second; by heaptop's own count, {:.2f}% in probes".format(
        *sorted(costs)[len(costs) // 2]))
    goal("slowdown, in percent", ns.percent_over("heaptop", "alone"), at_most=2)


def go():
    for release in ["go", "go1.26"]:
        slowdown(release, languages.go(release))


def node():
    for version in ["node20", "node26"]:
        # It calls malloc enough to need the budget, which holds over 10 s.
        slowdown(version, languages.node(version), duration=10, rounds=3)


def python():
    for version in ["python", "python3.15"]:
        slowdown(version, languages.python(version))
        slowdown(f"{version}, nothing but garbage", languages.python(version), "time-garbage")


def ruby():
    for version in ["ruby", "ruby4.0"]:
        slowdown(version, languages.ruby(version))
        slowdown(f"{version}, nothing but garbage", languages.ruby(version), "time-garbage")


run(go, node, python, ruby)
