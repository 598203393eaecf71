"""What can be said of many cores: locks counted here, TLS handshakes on each core, and a simulation."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from measure import Bench, Figures, medians, ratio, table
from servers import Server, serving
from web import site

Graph = tuple[str, int, int, int]

# A name, and for a number of cores the arguments of sandstorm-simulate after that number.
GRAPHS: dict[str, Callable[[int], Graph]] = {
    "a chain for each core, 0.1 us a step": lambda cpus: ("chains", cpus, 100, cpus),
    "a chain for each core, 2 us": lambda cpus: ("chains", cpus, 2000, cpus),
    "random, 1 us, 2 events a core": lambda cpus: ("random", 8 * cpus, 1000, 2 * cpus),
    "random, 1 us, 50 events a core": lambda cpus: ("random", 8 * cpus, 1000, 50 * cpus),
    "random, 10 us, 2 events a core": lambda cpus: ("random", 8 * cpus, 10_000, 2 * cpus),
    "random, 100 us, 2 events a core": lambda cpus: ("random", 8 * cpus, 100_000, 2 * cpus),
}


def run_graph(bench: Bench, cpus: int, graph: Graph, *costs: float) -> Figures:
    """Simulated, if there are costs."""
    command = [bench.programs / "sandstorm-simulate", cpus, *graph, *(round(cost) for cost in costs)]
    figures: Figures = json.loads(subprocess.run([str(word) for word in command], check=True,
                                                 stdout=subprocess.PIPE).stdout)
    return figures


def handshakes(server: Server) -> Figures:
    """`least` is the share of the server's CPU time that the less busy of its two busiest threads has had."""
    figures = server.wrk(2, 64, "close", secure=True)
    times = sorted(int(file.read_text().split()[0]) for file in Path(f"/proc/{server.pid}/task").glob("*/schedstat"))
    return figures | {"least": times[-2] / sum(times)}


def cores(bench: Bench) -> None:
    """from one core to two, shared locks for each event, and a simulation of 16 and 64 cores"""
    two = replace(bench, cores=2)
    machine = medians([two.once("machine") for _ in range(bench.rounds)])
    costs = (two.once("hop", "10")["ns"], machine["transfer"], machine["wakeCall"], machine["wakeDelay"])
    table(["Costs here, ns: a hop", "a cache line from another core", "the call that wakes a thread", "until it runs"],
          [costs])

    measured: list[list[str | float]] = []
    simulated: list[list[str | float]] = []
    for name, graph in GRAPHS.items():
        runs = bench.in_rounds(["1", "2"], lambda cpus: run_graph(bench, int(cpus), graph(2)))
        real = medians(runs["2"])
        measured.append([name, ratio(runs, "steps", "2", "1"),
                         *(f"{real[count]:.2g}" for count in ("poolLocks", "wakeUps", "queueLocks"))])
        wide = {cpus: run_graph(bench, cpus, graph(cpus), *costs) for cpus in (2, 16, 64)}
        alone = run_graph(bench, 1, graph(2), *costs)["steps"]
        simulated.append([name, *(run["steps"] / alone for run in wide.values()), f"{wide[64]['poolLocks']:.2g}"])
    table(["Measured", "speed-up on 2 cores", "for each event: the pool's lock", "wake-ups", "atomic locks of queues"],
          measured)
    table(["Simulated", "speed-up on 2 cores", "on 16", "on 64", "the pool's lock for each event, on 64"], simulated)

    with site() as folder:
        def serve(cpus: str) -> Figures:
            with serving(bench, "Haboob", folder, f"global.TPPTM.numCpus={cpus}") as server:
                return handshakes(server)

        runs = bench.in_rounds(["1", "2"], serve)
    table(["Workers", "TLS handshakes a second", "the second thread's share of the server's CPU"],
          ([cpus, medians(taken)["rate"], medians(taken)["least"]] for cpus, taken in runs.items()))
