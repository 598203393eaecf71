"""The controllers, under open-loop load. docs/overload.md describes the method."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from measure import Bench, Figures, number, table, targets
from plot import Panel, draw

TYPES = ["direct", "mm1", "pid", "multiclass"]
MANAGERS = ["TPPTM", "TPSTM"]


@dataclass(frozen=True)
class Stage:
    millis: float
    exponential: bool
    type: str = "direct"
    manager: str = "TPPTM"
    target_in_services: float = 20

    @property
    def target(self) -> float:
        return self.target_in_services * self.millis

    @property
    def sleeps(self) -> bool:
        """Slow stages need long runs. They use no CPU, so that their runs can share the machine."""
        return self.millis >= 10

    def seconds(self, at_least: float, services: float) -> float:
        return max(at_least, services * self.millis / 1000)

    def run(self, bench: Bench, *phases: tuple[float, ...]) -> Figures:
        """A phase is its seconds, then each class's load as a multiple of capacity."""
        text = ",".join(f"{seconds}:" + "+".join(f"{1000 * load / self.millis:f}" for load in loads)
                        for seconds, *loads in phases)
        control = ["rtController.enable=true", f"rtController.type={self.type}",
                   f"rtController.targetResponseTime={self.target}"] if self.type in TYPES else []
        return bench.once("open", f"phases={text}", f"{'sleep' if self.sleeps else 'spin'}={self.millis}",
                          f"exponential={self.exponential:d}", f"defaultThreadManager={self.manager}", *control)

    def label(self) -> str:
        return f"{self.millis:g} ms, {'exponential' if self.exponential else 'constant'}"


STAGES = [(millis, exponential) for millis in (0.05, 1, 50) for exponential in (False, True)]


def run_all(stages: Sequence[Stage], run: Callable[[Stage], Figures]) -> dict[Stage, Figures]:
    results = {stage: run(stage) for stage in stages if not stage.sleeps}
    sleepers = [stage for stage in stages if stage.sleeps]
    with ThreadPoolExecutor(16) as pool:
        return results | dict(zip(sleepers, pool.map(run, sleepers)))


def overload(bench: Bench) -> None:
    """each type of response-time controller at 2 and 10 times capacity, and after it"""
    stages = [Stage(*work, kind) for work in STAGES for kind in TYPES[:3]]
    stages += [Stage(*work, manager="TPSTM") for work in STAGES]

    def overloaded(load: float) -> dict[Stage, Figures]:
        # Only `direct` goes on to the recovery: at once after 2 times capacity, and after silence otherwise.
        after = [(2.5, 0.6)] if load == 2 else [(2, 0), (1, 0.6)]
        return run_all(stages, lambda stage: stage.run(
            bench, (stage.seconds(3, 150), load), (stage.seconds(1.5, 500), load),
            *(after if stage.type == "direct" else [])))

    runs = {load: overloaded(load) for load in (2, 10)}
    table(["Service time", "Load", "direct", "direct, TPSTM", "mm1", "pid"],
          ([Stage(*work).label(), f"{load}x",
            *(f"{run[stage]['p90 1 0'] / stage.target:.2f}, {run[stage]['goodput 1']:.0%}"
              for stage in (Stage(*work), Stage(*work, manager="TPSTM"), Stage(*work, "mm1"), Stage(*work, "pid")))]
           for work in STAGES for load, run in runs.items()))
    direct = [(load, stage, run[stage]) for load, run in runs.items() for stage in stages if stage.type == "direct"]
    targets(("direct: worst p90 / target", max(run["p90 1 0"] / stage.target for _, stage, run in direct), "<=", 1.2),
            ("direct: worst goodput", min(run["goodput 1"] for _, _, run in direct), ">=", 0.9),
            ("direct: most growth in memory, KB", max(run["kb 1"] - run["kb 0"] for _, _, run in direct), "<=", 256),
            ("seconds from a burst to the last refusal",
             max(run["lastRefusal 2"] for load, _, run in direct if load == 2), "<=", 2),
            ("refused after a burst and 2 s of silence",
             max(run["refused 3 0"] for load, _, run in direct if load == 10), "<=", 0))


def admission(bench: Bench) -> None:
    """response-time control when the load fits, when the handler is too slow, and with classes"""
    cold = run_all([Stage(*work) for work in STAGES], lambda stage: stage.run(bench, (stage.seconds(4, 800), 0.69)))
    classes = {top: run_all([Stage(*work, "multiclass") for work in STAGES], lambda stage: stage.run(
        bench, (stage.seconds(3, 150), 5, top), (stage.seconds(2, 650), 5, top))) for top in (0.5, 0.8)}
    slow = Stage(10, True, target_in_services=0.2).run(bench, (3, 5), (3, 5))

    def top_class(stage: Stage, run: Figures) -> str:
        return f"{run['p90 1 1'] / stage.target:.2f}, {run['refused 1 1']:.2%}"

    table(["Service time", "refused at 0.69x, cold", "top class at 0.5x: p90 / target, refused", "at 0.8x"],
          ([stage.label(), f"{cold[Stage(stage.millis, stage.exponential)]['refused 0 0']:.3%}",
            *(top_class(stage, runs[stage]) for runs in classes.values())] for stage in classes[0.5]))
    fitting = [pair for runs in classes.values() for pair in runs.items()]
    targets(("most refused at 0.69 of capacity, %", 100 * max(run["refused 0 0"] for run in cold.values()), "<=", 0.1),
            ("top class: worst p90 / target", max(run["p90 1 1"] / stage.target for stage, run in fitting), "<=", 1),
            ("top class: most refused, %", 100 * max(run["refused 1 1"] for _, run in fitting), "<=", 1),
            ("handler of 5 targets: goodput", slow["goodput 1"], ">=", 0.01),
            ("handler of 5 targets: events queued", slow["queue 1"], "<=", 1))


def burst(bench: Bench) -> None:
    """draws each type's response to a burst"""
    loads = [0.5] * 5 + [3.0] * 20 + [0.5] * 15
    runs = {kind: Stage(1, True, kind).run(bench, *((0.2, load) for load in loads)) for kind in [*TYPES[:3], "none"]}

    def series(name: str, scale: float = 1) -> dict[str, list[tuple[float, float]]]:
        return {kind: [(0.2 * (i + 0.5), scale * run[name.format(i)]) for i in range(len(loads))
                       if name.format(i) in run] for kind, run in runs.items()}

    draw(bench.plots / "burst.svg", "3 times capacity from 1 s to 5 s; service 1 ms, target 20 ms",
         Panel("seconds", "p90, ms", series("p90 {} 0"), log="y", marks=False),
         Panel("seconds", "refused, %", series("refused {} 0", 100), marks=False))


def pool(bench: Bench) -> None:
    """the pool size controller"""
    enable = "threadPool.sizeController.enable=true"
    phases = "phases=" + ",".join(["0.25:0"] + ["0.25:500"] * 20 + ["0.25:0"] * 16)
    sleeping = {manager: bench.once("open", phases, "sleep=20", enable, f"defaultThreadManager={manager}")
                for manager in MANAGERS}
    computing = {(manager, detect): bench.once(
        "open", "phases=5:5000,5:5000", "compute=1", "threshold=500", enable, f"defaultThreadManager={manager}",
        f"threadPool.sizeController.autoMaxDetect={detect}")
        for manager, detect in itertools.product(MANAGERS, ("true", "false"))}

    def caught_up(run: Figures) -> float:
        """From the start of the load, until nine in ten take less than two service times for good."""
        return 0.25 * max((phase for phase in range(1, 21) if run[f"p90 {phase} 0"] > 40), default=0)

    def threads(run: Figures, phase: int) -> float:
        return run[f"threads {phase}"] - run["threads 0"]

    table(["", "sleeping: caught up after, s", "threads added", "4 s after the load",
           "computing: in the handler, events/s", "without autoMaxDetect"],
          ([manager, caught_up(run), threads(run, 20), threads(run, 36),
            *(f"{computing[manager, detect]['inside 1']:.1f}, {number(computing[manager, detect]['throughput 1'])}"
              for detect in ("true", "false"))] for manager, run in sleeping.items()))
    targets(("seconds to keep up", max(map(caught_up, sleeping.values())), "<=", 3),
            ("added threads left afterwards", max(threads(run, 36) for run in sleeping.values()), "<=", 0),
            ("autoMaxDetect: threads / cores",
             max(computing[manager, "true"]["inside 1"] for manager in MANAGERS) / bench.cores, "<=", 1.5))
    draw(bench.plots / "pool.svg", "500 events a second for 5 s, each sleeping 20 ms",
         *(Panel("seconds", label, {manager: [(0.25 * i, value(run, i)) for i in range(37)]
                                    for manager, run in sleeping.items()}, marks=False)
           for label, value in (("threads added", threads), ("events queued", lambda run, i: run[f"queue {i}"]))))


def batch(bench: Bench) -> None:
    """the batch controller beside fixed batches"""
    load = "phases=2:150000,1:150000 spin=0.01 perBatch=0.1 threshold=1024"
    variants = {f"fixed, {size}": f"{load} batchController.maxBatch={size}" for size in (1, 16, 64, 256, 1024)}
    variants["controller"] = f"{load} batchController.enable=true"
    measured = bench.interleaved("open", list(variants.values()))
    runs = {name: measured[variant] for name, variant in variants.items()}
    table(["Batch", "events/s", "p90, ms"], ([name, run["throughput 1"], run["p90 1 0"]] for name, run in runs.items()))
    ours = runs.pop("controller")
    targets(("throughput / the best fixed batch's",
             ours["throughput 1"] / max(run["throughput 1"] for run in runs.values()), ">=", 0.9),
            ("p90 / the largest batch's", ours["p90 1 0"] / runs["fixed, 1024"]["p90 1 0"], "<=", 1))
