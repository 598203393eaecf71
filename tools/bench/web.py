"""Haboob beside nginx and h2o. docs/haboob.md describes the method."""

import asyncio
import gc
import random
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from clients import Reply, download, open_loop
from measure import Bench, Figures, Rounds, medians, ratio, table, targets
from servers import Server, finish_wrk, prepare, serving

SERVERS = ["Haboob", "nginx", "nginx, sendfile", "h2o"]
SECONDS = 2
MISSING = "404"


@contextmanager
def site() -> Iterator[Path]:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        yield Path(folder)


def compare(bench: Bench, folder: Path, load: Callable[[Server], Figures], *settings: str) -> Rounds:
    def run(name: str) -> Figures:
        with serving(bench, name, folder, *settings) as server:
            return load(server)

    return bench.in_rounds(SERVERS, run)


def over_peers(runs: Rounds, figure: str) -> float:
    return max(ratio(runs, figure, "Haboob", name) for name in SERVERS[1:])


def errors(load: str, runs: list[Figures]) -> float:
    """wrk counts each bad status as an error. For a missing file, only the other statuses are."""
    if load != MISSING:
        return sum(run["errors"] for run in runs)
    return sum((run["errors"] - run["bad"]) + (run["requests"] - run["bad"]) for run in runs)


def show(results: dict[str, Rounds]) -> None:
    table(["Load", "Server", "CPU, us a request", "requests/s", "p99, ms", "errors"],
          ([load, name, medians(taken)["cpu"], medians(taken)["rate"], medians(taken)["p99"], errors(load, taken)]
           for load, runs in results.items() for name, taken in runs.items()))
    table(["CPU, us a request", *SERVERS, "Haboob / the best"],
          ([load, *(medians(taken)["cpu"] for taken in runs.values()), over_peers(runs, "cpu")]
           for load, runs in results.items()))


def web(bench: Bench) -> None:
    """Haboob beside nginx and h2o, on files that are in their caches"""
    loads: dict[str, tuple[Callable[[Server], Figures], float]] = {
        "100 bytes": (lambda server: server.wrk(SECONDS, 64, path="/100"), 0.9),
        "8 KB": (lambda server: server.wrk(SECONDS, 64), 0.9),
        "8 KB, 1,024 connections": (lambda server: server.wrk(SECONDS, 1024), 0.9),
        MISSING: (lambda server: server.wrk(SECONDS, 64, path="/missing"), 1),
        "100 bytes, pipelined 16 deep": (lambda server: server.wrk(SECONDS, 64, "pipeline", "16", path="/100"), 1 / 3),
        "8 KB, pipelined 16 deep": (lambda server: server.wrk(SECONDS, 64, "pipeline", "16"), 1 / 3),
        "8 KB, a connection each": (lambda server: server.wrk(SECONDS, 64, "close"), 1),
        "2 MB": (lambda server: server.wrk(SECONDS, 16, path="/2m"), 1),
    }
    with site() as folder:
        results = {name: compare(bench, folder, load) for name, (load, _) in loads.items()}
    show(results)
    targets(*((f"{name}: our CPU / the best peer's", over_peers(results[name], "cpu"), "<=", goal)
              for name, (_, goal) in loads.items()),
            *((f"{name}: our p99 / the best peer's", over_peers(results[name], "p99"), "<=", 1.5)
              for name in ("8 KB", "8 KB, 1,024 connections")))


def write_mix(folder: Path) -> int:
    """Files and requests in the shape of SPECweb99's static load. Returns the megabytes."""
    directories, chance = range(40), random.Random(1)
    sizes = {f"/{directory}-{scale}-{step}": 102 * 10 ** scale * step
             for directory in directories for scale in range(4) for step in range(1, 10)}
    for path, size in sizes.items():
        (folder / "site" / path[1:]).write_bytes(b"x" * size)
    chosen = zip(chance.choices(directories, [1 / (rank + 1) for rank in directories], k=50_000),
                 chance.choices(range(4), [35, 50, 14, 1], k=50_000))
    (folder / "mix").write_text("".join(f"/{place}-{scale}-{chance.randint(1, 9)}\n" for place, scale in chosen))
    return int(sum(sizes.values())) >> 20


def fairness(server: Server) -> Figures:
    """Jain's index, of the bytes that each of 1,024 connections has got: 1 if all have the same."""
    wrk = server.start_wrk(SECONDS, 1024)
    time.sleep(SECONDS - 0.5)
    sockets = subprocess.run(["ss", "-tinH", "state", "established", f"sport = :{server.port}"],
                             check=True, capture_output=True, text=True).stdout
    finish_wrk(wrk)
    shares = [int(count) for count in re.findall(r"bytes_acked:(\d+)", sockets)]
    return {"index": sum(shares) ** 2 / (1024 * sum(share ** 2 for share in shares))}


def webmix(bench: Bench) -> None:
    """Haboob beside nginx and h2o: files larger than the cache, TLS, and fairness"""
    with site() as folder:
        megabytes = write_mix(folder)
        results = {
            f"{megabytes} MB of files, 50 MB of cache": compare(
                bench, folder, lambda server: server.wrk(SECONDS, 64, "mix", str(folder / "mix")),
                "maxCacheSize=51200"),
            "TLS, 8 KB": compare(bench, folder, lambda server: server.wrk(SECONDS, 64, secure=True)),
            "TLS, a handshake each": compare(bench, folder,
                                             lambda server: server.wrk(SECONDS, 64, "close", secure=True))}
        show(results)
        table(["Server", "fairness"],
              ([name, f"{medians(runs)['index']:.4f}"] for name, runs in compare(bench, folder, fairness).items()))
    targets(*((f"{load}: our CPU / the best peer's", over_peers(runs, "cpu"), "<=", 1)
              for load, runs in results.items()))


def among_idle(bench: Bench, folder: Path, count: str) -> Figures:
    with serving(bench, "Haboob", folder) as server:
        download(server.port, "/8k")[0].close()
        before = server.kilobytes()
        idle = [download(server.port, "/8k")[0] for _ in range(int(count))]
        figures = {"kb": (server.kilobytes() - before) / max(len(idle), 1)} | server.wrk(SECONDS, 64)
        for connection in idle:
            connection.close()
        return figures


def percentile(replies: list[Reply], status: int, percent: int) -> float:
    """From 3 s after the start."""
    millis = [reply.millis for reply in replies if reply.status == status and reply.due > 3]
    return statistics.quantiles(millis, n=100)[percent - 1]


async def overloaded(port: int, capacity: float) -> tuple[list[Reply], list[Reply]]:
    return await asyncio.gather(open_loop(port, "/primes", 5 * capacity, 10), open_loop(port, "/8k", 500, 10))


def webstress(bench: Bench) -> None:
    """Haboob with idle connections, a huge download, and an overloaded page"""
    with site() as folder:
        crowds = bench.in_rounds(["0", "10000"], lambda count: among_idle(bench, folder, count))
        with (folder / "site/huge").open("wb") as huge:
            huge.truncate(4 << 30)
        with (folder / "site/large").open("wb") as large:
            large.truncate(40 << 20)
        with serving(bench, "Haboob", folder) as server:
            download(server.port, "/large", 200e6)[0].close()
            before = server.kilobytes("VmHWM")
            download(server.port, "/huge", 200e6)[0].close()
            growth = server.kilobytes("VmHWM") - before

            began = time.monotonic()
            for _ in range(200):
                download(server.port, "/primes")[0].close()
            capacity = 200 / (time.monotonic() - began)
            gc.disable()  # its pauses would count as the server's
            dynamic, static = asyncio.run(overloaded(server.port, capacity))
            gc.enable()
    served = sum(reply.status == 200 and reply.due > 3 for reply in dynamic) / 7
    print(f"\nThe dynamic page can serve {capacity:.0f} a second. Offered 5 times that, it served {served:.0f}.")
    targets(("10,000 idle connections: KB each", medians(crowds["10000"])["kb"], "<=", 4),
            ("requests a second among them / alone", ratio(crowds, "rate", "10000", "0"), ">=", 0.95),
            ("4 GB at 200 MB/s: growth of peak memory after 40 MB, KB", growth, "<=", 1024),
            ("overload: p90 of the admitted, ms", percentile(dynamic, 200, 90), "<=", 100),
            ("overload: p99 of the 503s, ms", percentile(dynamic, 503, 99), "<=", 10),
            ("overload: p99 of static files, ms", percentile(static, 200, 99), "<=", 10),
            ("overload: static files that failed", sum(reply.status != 200 for reply in static), "<=", 0))
