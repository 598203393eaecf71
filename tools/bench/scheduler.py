"""The scheduler beside its peers, and at scale."""

from measure import Bench, number, table, targets

OURS = {
    "sandstorm": "Sandstorm",
    "sandstorm-many": "Sandstorm, enqueue_many",
    "sandstorm-spin": "Sandstorm, spinMicros 1000",
    "sandstorm-tpstm": "Sandstorm, TPSTM",
}
PEERS = {
    "asio": "Asio strands",
    "tbb": "oneTBB flow graph",
    "tbb-inline": "oneTBB, lightweight nodes",
    "caf": "CAF",
    "moodycamel": "moodycamel, bulk",
    "threads": "thread per stage, make_shared",
    "threads-pooled": "thread per stage, makeEvent",
}


def peers(bench: Bench) -> None:
    """ring, pipeline, paced and busy, beside the peers"""
    names = OURS | PEERS
    ring, pipeline, paced, busy = (bench.interleaved(workload, list(names))
                                   for workload in ("ring", "pipeline", "paced", "busy"))

    def beside(value: float, ours: float) -> str:
        return f"{number(value)} ({value / ours:.2f}x)"

    table(["", "ring, ns a hop", "pipeline, M events/s", "paced, p50 us", "p99 us", "CPU %", "busy, share"],
          ([label,
            beside(ring[name]["ns"], ring["sandstorm"]["ns"]),
            beside(pipeline[name]["millions"], pipeline["sandstorm"]["millions"]),
            beside(paced[name]["p50"], paced["sandstorm"]["p50"]),
            paced[name]["p99"], paced[name]["cpu"], busy[name]["share"]] for name, label in names.items()))
    targets(
        ("ring: best peer's time / ours",
         min(ring[peer]["ns"] for peer in PEERS) / ring["sandstorm"]["ns"], ">=", 3),
        *((f"pipeline: ours / {PEERS[peer]}", pipeline["sandstorm"]["millions"] / pipeline[peer]["millions"], ">=", 2)
          for peer in ("threads", "threads-pooled")),
        ("pipeline: enqueue_many / moodycamel",
         pipeline["sandstorm-many"]["millions"] / pipeline["moodycamel"]["millions"], ">=", 1),
        ("paced: our p50 / Asio's", paced["sandstorm"]["p50"] / paced["asio"]["p50"], "<=", 1),
        ("paced: our p50 with spinMicros / best peer's",
         paced["sandstorm-spin"]["p50"] / min(paced[peer]["p50"] for peer in PEERS), "<=", 1),
        ("paced: our CPU / Asio's", paced["sandstorm"]["cpu"] / paced["asio"]["cpu"], "<=", 1),
        ("busy: share of the cores", busy["sandstorm"]["share"], ">=", 0.95))


def scale(bench: Bench) -> None:
    """many stages, and many senders on one queue"""
    idle = bench.once("idle")
    start = bench.interleaved("start", ["1000", "10000"])
    senders = bench.interleaved("producers", ["1", "2", "8", "1 mutex", "2 mutex", "8 mutex"])
    table(["Stages", "start, us a stage", "stop, us a stage"],
          ([count, figures["start"], figures["stop"]] for count, figures in start.items()))
    table(["Senders", "M events/s", "a queue with a mutex"],
          ([count, senders[count]["millions"], senders[f"{count} mutex"]["millions"]] for count in "128"))
    targets(
        ("1,000 idle stages: CPU %", idle["cpu"], "<=", 0.1),
        ("1,000 idle stages: threads in the process", idle["threads"], "<=", 10),
        ("1,000 idle stages: KB a stage", idle["kb"], "<=", 8),
        ("start, a stage: 10,000 / 1,000", start["10000"]["start"] / start["1000"]["start"], "<=", 1.5),
        ("8 senders: ours / a queue with a mutex",
         senders["8"]["millions"] / senders["8 mutex"]["millions"], ">=", 1),
        ("throughput: 8 senders / 1", senders["8"]["millions"] / senders["1"]["millions"], ">=", 0.5))
