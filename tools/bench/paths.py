"""A target or a deadline for a whole path, under open-loop load. docs/requests.md describes the method."""

import math
from dataclasses import dataclass

from conditioning import TYPES
from measure import Bench, Figures, number, table, targets

TARGET = 100
CONTROL = f"door=rtController.enable=true,rtController.targetResponseTime={TARGET}"
DOOR = f"{CONTROL},rtController.scope=path"
CHEAP = "c0.01"
WIDE = "a timer that holds hundreds"

# See load/Path.h. Each changes halfway.
PATHS = {
    "2 stages, the last computes": f"{CHEAP}/c1>3",
    "3 stages, the first computes": f"c2>1/{CHEAP}/{CHEAP}",
    "3 stages, from last to first": f"s0.1>4/{CHEAP}/s2>0.1",
    "8 stages, from first to sixth": "s2>0.2/c0.02/s0.2/c0.02/t5/s0.2>3/c0.02/c0.02",
    "a fork, from branch to branch": f"{CHEAP}/s2>0.5&c0.2>1&t10/{CHEAP}",
    "8 threads that sleep": f"{CHEAP}/s8>16*8/{CHEAP}",
    "a timer that grows, then a sleep": f"{CHEAP}/t10>50/s2",
    WIDE: f"{CHEAP}/t50/s0.2>0.4",
    "3 stages, exponential times": f"s0.1>4/{CHEAP}/s2>0.1",
}
LOADS = [2, 10, 100]
BASELINE_LOAD = 10
CODEL_TARGETS = [5, 15, 30]

# The seconds of each phase: from a cold start, steady, from the change, and steady again.
PHASES = [1, 2, 0.5, 2]
STEADY = [1, 3]


@dataclass
class Run:
    figures: Figures
    capacities: list[float]

    def p90s(self) -> list[float]:
        return [self.figures.get(f"p90 {phase} 0", math.inf) / TARGET for phase in STEADY]

    def in_time(self) -> list[float]:
        return [self.figures[f"inTime {phase} 0"] / capacity for phase, capacity in zip(STEADY, self.capacities)]

    def cell(self) -> str:
        return " → ".join(f"{late:.2f}, {share:.0%}" for late, share in zip(self.p90s(), self.in_time()))


class Path:
    def __init__(self, bench: Bench, name: str) -> None:
        self.bench, self.name, self.exponential = bench, name, "exponential" in name
        self.capacities = [1000.0, 1000.0]
        self.measure(8 if name == WIDE else 4)

    def measure(self, load: float) -> "Path":
        """The capacity is what it does with its queues full. The machine's speed drifts, and making the load takes
        some of it, so that is measured again before each run."""
        full = self.run(load, f"limit={500 if self.name == WIDE else 100}").figures
        self.capacities = [full[f"throughput {phase}"] for phase in STEADY]
        return self

    def run(self, load: float, *options: str, phases: int = len(PHASES)) -> Run:
        text = ",".join(f"{seconds}:{load * self.capacities[i // 2]:f}" for i, seconds in enumerate(PHASES[:phases]))
        return Run(self.bench.once("open", f"path={PATHS[self.name]}", f"phases={text}", "change=2",
                                   f"target={TARGET}", f"exponential={self.exponential:d}", *options), self.capacities)

    def baselines(self) -> list[str | float]:
        """Each is tuned for the first half: the limit by Little's law, and CoDel's target by trial."""
        self.measure(BASELINE_LOAD)
        wait = (0.7 if self.exponential else 0.85) * TARGET / 1000
        fixed = self.run(BASELINE_LOAD, f"limit={wait * self.capacities[0]:.0f}")
        best = max(CODEL_TARGETS,
                   key=lambda millis: self.run(BASELINE_LOAD, f"codel={millis}", phases=2).figures["inTime 1 0"])
        codel = self.run(BASELINE_LOAD, f"codel={best}")
        return [self.name, fixed.cell(), codel.cell(), f"{codel.figures['unanswered'] / codel.figures['admitted']:.0%}"]


def paths(bench: Bench) -> None:
    """a path's target from 2 to 100 times capacity, beside a fixed limit and CoDel"""
    ours: dict[Path, list[Run]] = {}
    fitting: list[Figures] = []
    baselines = []
    for name in PATHS:
        path = Path(bench, name)
        fitting.append(path.run(0.7, DOOR).figures)
        ours[path] = [path.measure(load).run(load, DOOR) for load in LOADS]
        baselines.append(path.baselines())
    table(["Path", "Capacity/s", *(f"{load}x" for load in LOADS)],
          ([path.name, " → ".join(map(number, runs[0].capacities)), *map(Run.cell, runs)]
           for path, runs in ours.items()))
    table(["Path", "A fixed limit", "CoDel", "dropped by CoDel"], baselines)
    every = [run for runs in ours.values() for run in runs]
    table(["Refused at 0.7 of capacity, %", "in the first second", "after that"],
          ([name, 100 * run["refused 0 0"], 100 * max(run[f"refused {phase} 0"] for phase in range(1, len(PHASES)))]
           for name, run in zip(PATHS, fitting)))
    targets(("worst p90 / target", max(max(run.p90s()) for run in every), "<=", 1),
            ("least in time / capacity", min(min(run.in_time()) for run in every), ">=", 0.95),
            ("admitted and dropped", sum(run.figures["unanswered"] for run in every), "<=", 0),
            ("most refused at 0.7 of capacity, %",
             100 * max(run[f"refused {phase} 0"] for run in fitting for phase in range(len(PHASES))), "<=", 0))


def routes(bench: Bench) -> None:
    """a fast route beside an overloaded one, a handler that turns slow, and a deadline alone"""
    ways = {"a class for each": (f"path={CHEAP}/s5|s0.3/{CHEAP}", DOOR),
            "a class for each, multiclass": (f"path={CHEAP}/s5|s0.3/{CHEAP}", DOOR + ",rtController.type=multiclass"),
            "a door for each": (f"path={CHEAP}|{CHEAP}/s5|s0.3/{CHEAP}", DOOR, "classless=1"),
            "neither": (f"path={CHEAP}/s5|s0.3/{CHEAP}", DOOR, "classless=1")}
    shared = {way: bench.once("open", "phases=1:2000+1500,3:2000+1500", f"target={TARGET}", *options)
              for way, options in ways.items()}
    lost = {way: 100 * max(run["refused 0 1"], run["refused 1 1"]) for way, run in shared.items()}
    table(["Two routes", "fast: refused, %", "fast: p90, ms", "slow: p90, ms", "slow: in time/s"],
          ([way, lost[way], run["p90 1 1"], run["p90 1 0"], run["inTime 1 0"]] for way, run in shared.items()))

    controls = {kind: f"{CONTROL},rtController.type={kind}" for kind in TYPES} | {"scope path": DOOR}
    slowed = {kind: bench.once("open", "path=c0.02>5", "phases=1:2000,0.5:2000,2:2000", "change=1", door)
              for kind, door in controls.items()}
    table(["From 20 us to 5 ms", "p90 in the first 0.5 s, ms", "after that", "answers/s"],
          ([kind, run["p90 1 0"], run["p90 2 0"], run["throughput 2"]] for kind, run in slowed.items()))

    shares = {name: Path(bench, name).run(4, f"door=deadline={TARGET}", "log.level=WARN").in_time() for name in PATHS}
    table(["Only a deadline, at 4x", "in time / capacity", "after the change"],
          ([name, *each] for name, each in shares.items()))
    targets(("fast route: most refused, %", max(lost[way] for way in ways if way != "neither"), "<=", 1),
            ("turning slow: worst p90 / target after 0.5 s",
             max(run["p90 2 0"] for run in slowed.values()) / TARGET, "<=", 1),
            ("only a deadline: least in time / capacity", min(min(each) for each in shares.values()), ">=", 0.8))
