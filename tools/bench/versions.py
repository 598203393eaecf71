"""This build beside another, which tells a change in the code from a change of machine."""

from dataclasses import replace

from interfaces import CONTROLLERS, RING_SIZES
from measure import Bench, medians, ratio, table, targets
from shapes import WORKLOADS

# The words of each measurement, and the figures that are compared.
MEASUREMENTS: tuple[tuple[str, ...], ...] = (
    ("ring sandstorm", "ns"), ("pipeline sandstorm", "millions"), ("paced sandstorm", "p50"),
    ("ring sandstorm-many", "ns"), ("pipeline sandstorm-many", "millions"), ("pipeline sandstorm-tpstm", "millions"),
    ("producers 8", "millions"),
    *((f"savina {workload} sandstorm", "ms") for workload in WORKLOADS),
    *((f"hop {size} {CONTROLLERS['rtController']}", "ns") for size in RING_SIZES),
    ("make 40000", "ns"), ("start 10000", "start", "stop"),
    ("finitequeue 1", "ns"), ("timers 100000 cancel", "ns"), ("timers 100000 deliver", "ns"),
)


def regression(bench: Bench) -> None:
    """the hot paths, beside the build that --against names"""
    assert bench.against
    builds = {"this": bench, "that": replace(bench, programs=bench.against)}
    rows: list[list[str | float]] = []
    costs = {}
    for words, *figures in MEASUREMENTS:
        runs = bench.in_rounds(list(builds), lambda build: builds[build].once(*words.split()))
        for figure in figures:
            is_rate = figure == "millions"
            costs[words] = ratio(runs, figure, "that", "this") if is_rate else ratio(runs, figure, "this", "that")
            rows.append([words, figure, medians(runs["this"])[figure], medians(runs["that"])[figure], costs[words]])
    table(["", "figure", "this build", "that build", "cost, this / that"], rows)
    targets(*((f"{name}: cost, this / that", costs[name], "<=", 1.05)
              for name in ("ring sandstorm", "pipeline sandstorm")))
