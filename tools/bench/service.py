"""What a service is made of: coroutine handlers, keys, metrics and the HTTP client."""

import tempfile
from pathlib import Path

from interfaces import Row, beside
from measure import Bench, medians, ratio, table, targets
from servers import prepare, serving

ASIO_WAYS = ["spawn", "channel"]
SUSPENDED = {"asleep": "sleep -1", "asleep, under maxInFlight": "sleep 100000",
             "keyed and asking, with the question": "ask -1"}
CLIENT_WAYS = ["curl", "events", "coroutines"]


def coroutines(bench: Bench) -> None:
    """a round trip by ask beside Asio's coroutines, and the memory of a suspended handler"""
    rows: list[Row] = []
    shares = []
    for askers in ("1", "1000"):
        runs = bench.in_rounds(["ours", *ASIO_WAYS], lambda way: bench.once("ask", askers) if way == "ours"
                               else bench.once("asiotrips", askers, way))
        shares.append(max(ratio(runs, "ns", "ours", way) for way in ASIO_WAYS))
        rows.append([askers, *(medians(taken)["ns"] for taken in runs.values()), shares[-1]])
    table(["Askers", "ask, ns", "Asio, co_spawn", "Asio, channels", "ours / the faster"], rows)
    sizes = {what: bench.once("suspended", "100000", *words.split())["bytes"] for what, words in SUSPENDED.items()}
    table(["100,000 handlers", "bytes each"], ([what, size] for what, size in sizes.items()))
    targets(("a round trip, of Asio's", max(shares), "<=", 0.5),
            ("a suspended handler, bytes", max(sizes.values()), "<=", 1024))


def keys(bench: Bench) -> None:
    """events with keys beside events with none"""
    rows: list[Row] = []
    slowdowns = []
    for what, events, longest, threads in (("sleep 0 to 5 ms, 16 threads", "10000", "5000", "16"),
                                           ("do nothing, 2 threads", "1000000", "0", "2"),
                                           ("do nothing, 1 thread", "1000000", "0", "1")):
        for manager in ("TPPTM", "TPSTM"):
            runs = bench.in_rounds(["0", "20", "1000000"],
                                   lambda count: bench.once("keyed", events, count, longest, threads, manager))
            rows.append([what, manager, *(medians(taken)["ns"] for taken in runs.values()),
                         ratio(runs, "ns", "20", "0")])
            slowdowns += [ratio(runs, "ns", "20", "0")] if longest != "0" else []
    table(["Events that", "Manager", "no key, ns", "20 keys", "a million", "20 / none"], rows)
    targets(("20 keys, of no keys", max(slowdowns), "<=", 1.15))


def metrics(bench: Bench) -> None:
    """updating a metric, beside prometheus-cpp"""
    table(["", "ns", "Beside", "ns", "ours / its"],
          (beside(bench, f"A {kind}, {threads} at once", "prometheus-cpp", "metric", kind, threads)
           for kind in ("counter", "histogram") for threads in ("1", str(bench.cores))))
    table(["Finding a series by its label and counting, ns"], [[bench.once("metric", "labelled", "1")["ns"]]])


def client(bench: Bench) -> None:
    """the HTTP client beside bare libcurl, against nginx"""
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder)
        with serving(bench, "nginx, sendfile", folder) as server:
            for scheme, page, at_once in (("http", "100", "1"), ("http", "100", "64"), ("http", "8k", "16"),
                                          ("http", "2m", "4"), ("https", "8k", "16")):
                url = f"{scheme}://127.0.0.1:{server.port if scheme == 'http' else server.secure_port}/{page}"
                runs = bench.in_rounds(CLIENT_WAYS,
                                       lambda way: bench.once("client", url, str(folder / "key.pem"), at_once, way))
                rows.append([f"{scheme}, {page}, {at_once} at once"])
                for figure in ("cpu", "us"):
                    rows[-1].append(medians(runs["curl"])[figure])
                    rows[-1].extend(ratio(runs, figure, way, "curl") for way in CLIENT_WAYS[1:])
    table(["A call", "libcurl: CPU, us", "events / it", "coroutines / it", "libcurl: time, us", "events / it",
           "coroutines / it"], rows)
