"""What the admin server costs, and what a reload or a worker's death does. docs/operating.md describes the method."""

import http.client
import os
import re
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from interfaces import hop_table
from measure import Bench, Figures, medians, ratio, table, targets
from servers import finish_wrk, free_ports, serving
from web import site

SECONDS = 3
CONNECTIONS = 64


def scrape(port: int) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    finally:
        connection.close()


@contextmanager
def admin_port(variant: str) -> Iterator[int]:
    """-1 for "off". Otherwise a port whose /metrics is read once a second, from when it first answers."""
    if variant == "off":
        yield -1
        return
    port, done, scrapes = free_ports(1)[0], threading.Event(), list[str]()

    def keep_scraping() -> None:
        while not done.wait(1 if scrapes else 0.1):
            try:
                scrapes.append(scrape(port))
            except ConnectionError:
                continue  # it has not started, or has ended

    scraper = threading.Thread(target=keep_scraping)
    scraper.start()
    try:
        yield port
    finally:
        done.set()
        scraper.join()
    if len(scrapes) < 2 or "sandstorm_stage_events_handled_total" not in scrapes[-1]:
        raise RuntimeError("the admin server was not scraped")


def admin(bench: Bench) -> None:
    """ring and Haboob, with the admin server scraped each second and without it"""
    def ring(variant: str) -> Figures:
        with admin_port(variant) as port:
            return {"rate": 1e9 / bench.once("ring", "sandstorm", str(SECONDS), BENCH_ADMIN_PORT=str(port))["ns"]}

    def haboob(variant: str) -> Figures:
        with admin_port(variant) as port, serving(bench, "Haboob", folder, f"global.admin.port={port}") as server:
            return server.wrk(SECONDS, CONNECTIONS)

    with site() as folder:
        results = {"ring, hops/s": bench.in_rounds(["off", "on"], ring),
                   "Haboob, requests/s": bench.in_rounds(["off", "on"], haboob)}
    table(["", "off", "on"], ([name, *(medians(runs[variant])["rate"] for variant in runs)]
                              for name, runs in results.items()))
    targets(*((f"{name}: on / off", ratio(runs, "rate", "on", "off"), ">=", 0.95) for name, runs in results.items()),
            ("Haboob, CPU a request: on / off", ratio(results["Haboob, requests/s"], "cpu", "on", "off"), "<=", 1.05))


class Collector(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    posts = 0

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        Collector.posts += 1
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")


def contexts(bench: Bench) -> None:
    """what a request's context costs a hop, and what tracing costs Haboob"""
    ways = {"nothing": "", "a class": "request", "a deadline": "deadline",
            "a deadline in every stage": "global.deadline=3600000",
            "nothing, in a runtime that traces": "global.trace.sampleRate=0.000001"}
    hops = hop_table(bench, ways)

    collector = ThreadingHTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    sampled = "global.trace.sampleRate=0.01"
    variants = {"no traces": ["global.trace.sampleRate=0"], "1% sampled": [sampled],
                "1% exported too": [sampled, f"global.trace.otlpUrl=http://127.0.0.1:{collector.server_port}"],
                "all sampled": ["global.trace.sampleRate=1"],
                "a path's target": ["global.trace.sampleRate=0", *(f"stages.HttpRecv.rtController.{key}" for key in (
                    "enable=true", "scope=path", "targetResponseTime=100"))],
                "a deadline": ["global.trace.sampleRate=0", "stages.HttpRecv.deadline=1000"]}

    def haboob(variant: str) -> Figures:
        with serving(bench, "Haboob", folder, "global.admin.port=0", *variants[variant]) as server:
            return server.wrk(SECONDS, CONNECTIONS, path="/100")

    with site() as folder:
        runs = bench.in_rounds(list(variants), haboob)
    collector.shutdown()
    if Collector.posts == 0:
        raise RuntimeError("nothing was exported")
    costs = {variant: ratio(runs, "cpu", variant, "no traces") for variant in variants}
    table(["Haboob with", "CPU a request, us", "/ no traces"],
          ([variant, medians(runs[variant])["cpu"], costs[variant]] for variant in variants))
    targets(("a hop with a context: plain hops", max(hops[way] for way in list(ways)[1:4]), "<=", 2),
            *((f"Haboob's CPU, {variant}", costs[variant], "<=", 1.03) for variant in list(variants)[1:3]))


def await_log(log: Path, pattern: str, times: int = 1) -> list[str]:
    deadline = time.monotonic() + 30
    while len(found := re.findall(pattern, log.read_text())) < times:
        if time.monotonic() > deadline:
            raise RuntimeError(f"{pattern} never appeared in: {log.read_text()}")
        time.sleep(0.01)
    return found


def workers(bench: Bench) -> None:
    """Haboob in two workers under wrk: reloads, reloads that fail, and a killed worker"""
    rows: list[list[str | float]] = []
    with site() as folder:
        log, port = folder / "log", free_ports(1)[0]
        pages = folder / "pages.cfg"
        pages.write_text("")
        settings = ["--workers", "2", f"global.admin.port={port}", f"configfile={pages}"]
        with serving(bench, "Haboob", folder, *settings) as server:
            await_log(log, "Ready")
            for label, page, outcome in (("good", "", "reloaded"), ("failed", "/page\n", "reload has failed")):
                pages.write_text(page)
                for script, load in (((), "kept alive"), (("close",), "one request each")):
                    before = log.read_text().count(outcome)
                    wrk = server.start_wrk(6, CONNECTIONS, *script)
                    for reload in range(1, 4):
                        time.sleep(0.7)
                        os.kill(server.pid, signal.SIGHUP)
                        await_log(log, outcome, before + reload)
                    figures = finish_wrk(wrk)
                    rows.append([f"3 {label} reloads", load, figures["requests"], figures["errors"], figures["p99"]])
            pages.write_text("")

            wrk = server.start_wrk(SECONDS, CONNECTIONS)
            time.sleep(1)
            own = float(re.findall(r'connections_open{worker="1"} (\d+)', scrape(port))[0])
            victim = int(await_log(log, r"workers are pids (\d+)")[-1])
            killed = time.monotonic()
            os.kill(victim, signal.SIGKILL)
            await_log(log, "takes its place")
            while "sandstorm_workers_running 2" not in (text := scrape(port)) or "deaths_total 1" not in text:
                time.sleep(0.005)
            replaced = time.monotonic() - killed
            figures = finish_wrk(wrk)
            rows.append(["a worker killed", "kept alive", figures["requests"], figures["errors"], figures["p99"]])

    table(["Event", "Connections", "requests", "errors", "p99, ms"], rows)
    targets(("errors in reloads", sum(float(row[3]) for row in rows[:-1]), "<=", 0),
            (f"errors from the kill, beside its {own:.0f} connections", figures["errors"], "<=", own),
            ("seconds until it was replaced", replaced, "<=", 1))
