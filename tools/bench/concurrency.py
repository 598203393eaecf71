"""The concurrency models side by side. docs/models.md describes the method."""

from collections.abc import Sequence

from measure import Bench, Figures, number, table
from plot import Panel, draw

DELAYED = "threadPool.allocation=delayed threadPool.maxThreads=-1"


def settings(cores: int) -> dict[str, str]:
    return {
        "iterative": "defaultThreadManager=TPSTM",
        "thread per request": "threadPool.allocation=onDemand threadPool.maxThreads=-1",
        "pool of 16": "defaultThreadManager=TPSTM threadPool.initialThreads=16",
        "K workers": f"threadPool.initialThreads={cores}",
        "event-driven": "TPPTM.numCpus=1 TPPTM.maxThreads=1",
        "delayed": f"{DELAYED} threadPool.sizeController.idleTimeThreshold=0",
        "delayed, kept": DELAYED,
    }


def sweep(bench: Bench, file: str, title: str, axis: str, values: Sequence[float], arguments: str) -> None:
    runs: dict[str, dict[float, Figures]] = {model: {} for model in settings(bench.cores)}
    for value in values:
        for model, setting in settings(bench.cores).items():
            runs[model][value] = bench.once("closed", *f"{arguments.format(value)} {setting}".split())
    print(f"\n{title}: requests a second (p99, ms)")
    table([axis, *(f"{value:g}" for value in values)],
          ([model, *(f"{number(run['throughput'])} ({number(run['p99'])})" for run in points.values())]
           for model, points in runs.items()))
    draw(bench.plots / file, title,
         *(Panel(axis, label, {model: [(value, run[figure]) for value, run in points.items()]
                               for model, points in runs.items()}, log="xy")
           for label, figure in (("requests a second", "throughput"), ("p99, ms", "p99"))))


def models(bench: Bench) -> None:
    """the concurrency models, by concurrent requests, by work, and on a mix"""
    counts = [1, 4, 16, 64, 256, 1024, 4096]
    sweep(bench, "models-computing.svg", "Each request computes for 5 us", "concurrent requests", counts,
          "concurrent={} compute=0.005")
    sweep(bench, "models-blocking.svg", "Each request computes for 5 us and sleeps for 2 ms", "concurrent requests",
          counts, "concurrent={} compute=0.005 sleep=2")
    sweep(bench, "models-work.svg", "16 concurrent requests", "work, ms", [0.001, 0.01, 0.03, 0.1, 1, 10],
          "concurrent=16 compute={}")

    rates = [5_000, 20_000, 80_000]
    mixes = {model: [bench.once("open", f"phases=0.5:{rate}+25,2:{rate}+25", "compute=0.005", "longSleep=20",
                                *setting.split()) for rate in rates]
             for model, setting in settings(bench.cores).items()}
    print("\nShort requests of 5 us, among 25 a second that sleep 20 ms: requests a second (p99 of the short, ms)")
    table(["short requests offered a second", *(f"{rate:,}" for rate in rates)],
          ([model, *(f"{number(run['throughput 1'])} ({'over 3,000' if run['unanswered'] else number(run['p99 1 0'])})"
                     for run in runs)] for model, runs in mixes.items()))
