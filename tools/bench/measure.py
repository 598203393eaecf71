"""Taking measurements in interleaved rounds, and printing them."""

import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]
Rounds = dict[str, list[Figures]]


@dataclass
class Bench:
    programs: Path
    rounds: int
    plots: Path
    against: Path | None = None
    seed: int | None = None
    cores: int = len(os.sched_getaffinity(0))

    def once(self, *arguments: str, **environment: str) -> Figures:
        cpus = ",".join(str(cpu) for cpu in sorted(os.sched_getaffinity(0))[:self.cores])
        command = ["taskset", "--cpu-list", cpus, str(self.programs / "sandstorm-bench"), *arguments]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=300,
                                env=os.environ | environment).stdout
        figures: Figures = json.loads(output)
        return figures

    def interleaved(self, measurement: str, variants: Sequence[str]) -> dict[str, Figures]:
        """Medians over the rounds."""
        runs = self.in_rounds(variants, lambda variant: self.once(measurement, *variant.split()))
        return {variant: medians(taken) for variant, taken in runs.items()}

    def in_rounds(self, variants: Sequence[str], run: Callable[[str], Figures]) -> Rounds:
        """Each round runs every variant, so that all meet the same noise."""
        runs: Rounds = {variant: [] for variant in variants}
        for turn in range(self.rounds):
            first = turn % len(variants)
            for variant in [*variants[first:], *variants[:first]]:
                runs[variant].append(run(variant))
        return runs


def ratio(runs: Rounds, figure: str, variant: str, base: str) -> float:
    """The median of each round's ratio, which a machine whose speed drifts disturbs least."""
    return statistics.median(one[figure] / other[figure] for one, other in zip(runs[variant], runs[base]))


def medians(runs: Sequence[Figures]) -> Figures:
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Prints a Markdown table."""
    cells = [list(header), *([c if isinstance(c, str) else number(c) for c in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    print()
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |", flush=True)


def targets(*rows: tuple[str, float, str, float]) -> None:
    """Prints each (what, measured, '>=' or '<=', goal), and whether it is met."""
    table(["Target", "Measured", "Goal", ""],
          ([what, value, f"{sign} {goal:g}",
            "met" if (value >= goal if sign == ">=" else value <= goal) else "MISSED"]
           for what, value, sign, goal in rows))
