"""Back-pressure: graphs whose source is far faster than their last stage."""

from measure import Bench, medians, number, ratio, table, targets

SHAPES = ["chain", "diamond", "fan-in", "blocking-fan-in", "self-feeding", "buffers", "tcp", "deaf-peer"]
SETUPS = ["TPPTM computes", "TPPTM sleeps", "TPSTM computes", "TPSTM sleeps"]


def variant(shape: str, setup: str, alone: bool = False) -> str:
    """Making a megabyte takes longer than 50 µs, so for buffers the last stage needs more to be the slowest."""
    return f"{'alone' if alone else shape} {setup} {1000 if shape == 'buffers' else 50}"


def flow(bench: Bench) -> None:
    """memory, losses and the slowest stage's rate under back-pressure"""
    variants = [variant(shape, setup, alone) for setup in SETUPS for shape in SHAPES for alone in (True, False)]
    runs = bench.in_rounds(list(dict.fromkeys(variants)), lambda words: bench.once("flow", *words.split()))
    # A server whose peer never reads has nothing to work on.
    shares = {shape: [ratio(runs, "rate", variant(shape, setup), variant(shape, setup, alone=True)) for setup in SETUPS]
              for shape in SHAPES if shape != "deaf-peer"}
    memory = {shape: medians(runs[variant(shape, SETUPS[0])]) for shape in SHAPES}
    cells = {shape: [number(share) for share in row] for shape, row in shares.items()}
    table(["Shape", *SETUPS, "peak MB at 1 s", "at 3 s", "heap in use then"],
          ([shape, *cells.get(shape, [""] * len(SETUPS)),
            *(memory[shape][key] for key in ("early", "late", "heap"))]
           for shape in SHAPES))
    every = [run for taken in runs.values() for run in taken]
    targets(
        *((f"{shape}: slowest stage's rate / its rate alone, the worst", min(row), ">=", 0.95)
          for shape, row in shares.items()),
        ("growth of peak memory from 1 s to 3 s in MB, the worst", max(r["late"] - r["early"] for r in every), "<=", 8),
        ("events or bytes lost", sum(abs(run["lost"]) for run in every), "<=", 0),
        ("stops with a status other than 0", sum(run["status"] != 0 for run in every), "<=", 0))
