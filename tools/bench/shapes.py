"""The scheduler beside its peers on graphs of many shapes."""

import random
from dataclasses import replace

from measure import Bench, medians, number, ratio, table, targets

POOLS = {"asio": "Asio, defer", "asio-post": "Asio, post", "tbb": "oneTBB", "caf": "CAF"}
THREADS = {"threads": "threads", "moodycamel": "moodycamel"}
WORKLOADS = {
    "pingpong": "ping-pong", "ring": "thread ring", "big": "big", "chameneos": "chameneos", "banking": "banking",
    "buffer": "bounded buffer", "scatter": "scatter and gather", "counting": "counting",
    "throughput": "fork-join throughput", "filters": "filters", "create": "fork-join create",
}
ONE_WAY = ["counting", "throughput", "filters"]
WORK_NANOS = [0, 100, 300, 1000, 10_000, 100_000]
IN_FLIGHT = [1, 2, 30, 1000]


def savina(bench: Bench) -> None:
    """Savina's workloads beside the peers, on one core and on two"""
    peers = POOLS | THREADS
    rows: list[list[str | float]] = []
    goals = []
    for workload, label in WORKLOADS.items():
        for cores in sorted({1, min(2, bench.cores)}):
            pinned = replace(bench, cores=cores)
            # One round is enough for a peer that is far behind.
            first = {name: pinned.once("savina", workload, name) for name in peers}
            close = [name for name in peers if first[name]["ms"] < 2 * min(run["ms"] for run in first.values())]
            runs = pinned.in_rounds(["sandstorm", *close], lambda name: pinned.once("savina", workload, name))
            times = first | {name: medians(taken) for name, taken in runs.items()}
            lead = {name: ratio(runs, "ms", name, "sandstorm") if name in close else
                    times[name]["ms"] / times["sandstorm"]["ms"] for name in peers}
            rows.append([label, str(cores), *(("over " if times[name]["unfinished"] else "") + number(times[name]["ms"])
                                              for name in ["sandstorm", *peers]), min(lead.values())])
            goals.append((f"{label}, {cores}: best peer's time / ours", min(lead.values()), ">=", 3.0))
            if workload in ONE_WAY:
                goals.append((f"{label}, {cores}: thread per stage's time / ours", lead["threads"], ">=", 2.0))
    table(["ms", "cores", "Sandstorm", *peers.values(), "best peer / ours"], rows)
    targets(*goals)


def sweep(bench: Bench) -> None:
    """random graphs, from no work a step to 100 us, with 1 to 1,000 events in flight"""
    seed = bench.seed if bench.seed is not None else random.randrange(1_000_000)
    print(f"\nThe seed is {seed}. Each point has a graph of its own.")
    points = [(str(seed + index), work, events)
              for index, (work, events) in enumerate((work, events) for work in WORK_NANOS for events in IN_FLIGHT)]
    rows: list[list[str | float]] = []
    leads, shares = [], []
    for shape, work, events in [*points, ("chains", 0, 2), ("chains", 2000, 2)]:
        words = (shape, str(work), str(events))
        runs = bench.in_rounds(["sandstorm", *POOLS], lambda name: bench.once("sweep", name, *words))
        alone = medians([replace(bench, cores=1).once("sweep", "sandstorm", *words) for _ in range(bench.rounds)])
        ours = medians(runs["sandstorm"])
        lead, best = min((ratio(runs, "millions", "sandstorm", name), name) for name in POOLS)
        rows.append(["two chains" if shape == "chains" else f"{ours['stages']:.0f} stages", f"{work / 1000:g}",
                     f"{events:,}", ours["millions"], ours["share"] if work else "",
                     ours["millions"] / alone["millions"], POOLS[best], lead])
        leads.append(lead)
        if work >= 1000 and events > 1:
            shares.append(ours["share"])
    table(["Graph", "us a step", "in flight", "M steps/s", "share of the ideal", "speed-up over one core", "best peer",
           "ours / its"], rows)
    targets(("the worst point: ours / the best peer's", min(leads), ">=", 1),
            ("from 1 us a step, with several in flight: the worst share of the ideal", min(shares), ">=", 0.9))
