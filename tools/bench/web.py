"""Haboob beside nginx. docs/haboob.md describes the method."""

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
from measure import Bench, Figures, Rounds, medians, number, ratio, table, targets
from servers import Server, finish_wrk, prepare, serving

SERVERS = ["Haboob", "nginx", "nginx, sendfile"]
SECONDS = 2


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


def show(results: dict[str, Rounds]) -> None:
    table(["Load", "Server", "CPU, us a request", "requests/s", "p99, ms", "errors"],
          ([load, name, f"{number(medians(taken)['cpu'])} ({ratio(runs, 'cpu', name, 'Haboob'):.2f}x)",
            medians(taken)["rate"], medians(taken)["p99"], sum(run["errors"] for run in taken)]
           for load, runs in results.items() for name, taken in runs.items()))


def over_nginx(runs: Rounds, figure: str) -> float:
    return max(ratio(runs, figure, "Haboob", name) for name in SERVERS[1:])


def web(bench: Bench) -> None:
    """Haboob beside nginx, on a cached file of 8 KB"""
    with site() as folder:
        results = {f"{count:,} connections": compare(bench, folder, lambda server: server.wrk(SECONDS, count))
                   for count in (64, 1024)}
    show(results)
    targets(*((f"{load}: our {label} / the better nginx's", over_nginx(runs, figure), "<=", goal)
              for load, runs in results.items() for figure, label, goal in (("cpu", "CPU", 1), ("p99", "p99", 1.5))))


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
    """Haboob beside nginx: files larger than the cache, TLS, and fairness"""
    with site() as folder:
        megabytes = write_mix(folder)
        show({f"{megabytes} MB of files, 50 MB of cache": compare(
                  bench, folder, lambda server: server.wrk(SECONDS, 64, "mix", str(folder / "mix")),
                  "maxCacheSize=51200"),
              "TLS, 8 KB": compare(bench, folder, lambda server: server.wrk(SECONDS, 64, secure=True)),
              "TLS, a handshake each": compare(bench, folder,
                                               lambda server: server.wrk(SECONDS, 64, "close", secure=True))})
        table(["Server", "fairness"],
              ([name, f"{medians(runs)['index']:.4f}"] for name, runs in compare(bench, folder, fairness).items()))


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
