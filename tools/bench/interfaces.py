"""What each interface costs, at a small size and a large one."""

import subprocess
import tempfile
import time
from pathlib import Path

from measure import Bench, Figures, medians, ratio, table, targets
from servers import free_ports

CONTROLLERS = {
    "rtController": "rtController.enable=true rtController.targetResponseTime=100",
    "rtController, multiclass": "rtController.enable=true rtController.targetResponseTime=100 "
                                "rtController.type=multiclass",
    "a rate limit": "rateLimit.rate=1000000000",
    "a rate limit for each of two classes": "rateLimit.rate=1000000000 rateLimit.multiclass.class1Rate=1000000000",
    "the pool controller": "threadPool.sizeController.enable=true",
    "the batch controller": "batchController.enable=true",
}
OTHER_HOPS = {"a predicate": "predicate", "prepare and commit": "prepare", "the admin server": "global.admin.port=0"}
RING_SIZES = ["10", "1000"]
Row = list[str | float]


def hop_table(bench: Bench, ways: dict[str, str]) -> dict[str, float]:
    """Prints what a hop costs in each way. Returns the most that each costs, in hops with "nothing"."""
    runs = {size: bench.in_rounds(list(ways), lambda way: bench.once("hop", size, *ways[way].split()))
            for size in RING_SIZES}
    table(["A hop with", *(f"{int(size):,} stages: {what}" for size in RING_SIZES for what in ("ns", "plain hops"))],
          ([way, *(figure for taken in runs.values()
                   for figure in (medians(taken[way])["ns"], ratio(taken, "ns", way, "nothing")))] for way in ways))
    return {way: max(ratio(taken, "ns", way, "nothing") for taken in runs.values()) for way in ways}


def hops(bench: Bench) -> None:
    """a hop under each controller, making a stage, and a stage behind many that block"""
    costs = hop_table(bench, {"nothing": ""} | CONTROLLERS | OTHER_HOPS)
    made = bench.interleaved("make", ["100", "40000"])
    table(["Stages made", "us each"], ([count, figures["ns"] / 1000] for count, figures in made.items()))
    blocked = bench.interleaved("blockers", ["10", "1000"])
    table(["Stages that block", "another waits, ms", "once they are known to"],
          ([count, figures["new"], figures["known"]] for count, figures in blocked.items()))
    table(["Behind a cheap chain that turns slow, another waits at most, ms"],
          [[bench.interleaved("turningslow", [""])[""]["ms"]]])
    targets(*((f"{way}: plain hops", costs[way], "<=", 2.5) for way in CONTROLLERS),
            ("making a stage, us", max(figures["ns"] for figures in made.values()) / 1000, "<=", 1.5),
            ("behind 1,000 that block, ms", max(blocked["1000"].values()), "<=", 50))


def beside(bench: Bench, what: str, peer: str, *words: str) -> Row:
    """The measurement runs the peer if it is given one more word."""
    runs = bench.in_rounds(["ours", peer], lambda who: bench.once(*words, *([] if who == "ours" else ["peer"])))
    return [what, medians(runs["ours"])["ns"], peer, medians(runs[peer])["ns"], ratio(runs, "ns", "ours", peer)]


def copying(bench: Bench, source: Path) -> Row:
    copy, config = source.with_name("copy"), source.with_name("copy.cfg")
    config.write_text("<sandstorm>\n<stages>\n<Copy>\nclass CopyFile\n</Copy>\n</stages>\n</sandstorm>\n")
    commands = {"ours": [str(bench.programs / "sandstorm"), str(config), f"infile={source}", f"outfile={copy}"],
                "dd": ["dd", f"if={source}", f"of={copy}", "bs=1M"]}

    def run(who: str) -> Figures:
        copy.unlink(missing_ok=True)
        began = time.perf_counter_ns()
        subprocess.run(commands[who], check=True, capture_output=True)
        return {"ns": (time.perf_counter_ns() - began) / (source.stat().st_size >> 20)}

    run("dd")  # the first pages of a virtual machine's cache are slow to get
    runs = bench.in_rounds(list(commands), run)
    return ["AFile: copying, a MB", medians(runs["ours"])["ns"], "dd", medians(runs["dd"])["ns"],
            ratio(runs, "ns", "ours", "dd")]


def interfaces(bench: Bench) -> None:
    """FiniteQueue, timers, logging, echo and AFile, each beside a plain way to do the same"""
    rows = [beside(bench, f"FiniteQueue, {depth:,} deep: in and out", "a deque with a mutex", "finitequeue", str(depth))
            for depth in (1, 100_000)]
    rows += [beside(bench, f"Timers, {count:,} at once: set and {end}", "Asio", "timers", str(count), end)
             for end in ("cancel", "deliver") for count in (10, 100_000)]
    rows += [beside(bench, f"A log line of {size:,} bytes", "fprintf", "logging", str(size)) for size in (40, 4000)]
    rows += [beside(bench, f"{protocol.upper()} echo, {clients} x {size:,} bytes: CPU", "Asio", "echo", protocol,
                    str(free_ports(1)[0]), str(clients), str(size))
             for protocol, clients, size in (("tcp", 1, 64), ("tcp", 64, 64), ("tcp", 64, 16384), ("udp", 1, 64),
                                             ("udp", 32, 1400))]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "source"
        with source.open("wb") as file:
            file.writelines(b"x" * (1 << 20) for _ in range(512))
        rows += [beside(bench, f"AFile: a read of {size >> 10:,} KB", "read", "readfile", str(source), str(size))
                 for size in (4096, 1 << 20)]
        rows.append(copying(bench, source))
    table(["", "ns", "Beside", "ns", "ours / its"], rows)
