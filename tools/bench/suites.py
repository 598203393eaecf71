"""Run the benchmark's suites. docs/performance.md describes the method."""

import argparse
import os
from pathlib import Path

from broker import nats
from changes import swap
from concurrency import models
from conditioning import admission, batch, burst, overload, pool
from cores import cores
from flow import flow
from interfaces import hops, interfaces
from measure import Bench
from operation import admin, contexts, workers
from paths import paths, routes
from scheduler import peers, scale
from service import client, coroutines, keys, metrics
from shapes import savina, sweep
from versions import regression
from web import web, webmix, webstress
from wordcount import wordcount

SUITES = {suite.__name__: suite for suite in (
    peers, savina, sweep, hops, interfaces, cores, scale, regression, flow, wordcount, overload, admission, burst,
    pool, batch, paths, routes, contexts, coroutines, keys, metrics, client, models, web, webmix, webstress,
    admin, workers, swap, nats)}
DEFAULT = ["peers", "scale"]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run", formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="suites:\n" + "\n".join(f"  {name:12}{suite.__doc__}" for name, suite in SUITES.items()))
    parser.add_argument("programs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, help="runs to take each median from (default 5)")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="where to draw (default build/bench/plots)")
    parser.add_argument("--against", type=Path, metavar="DIR", help="another checkout's build/bench/bin")
    parser.add_argument("--seed", type=int, help="for the graphs of the sweep (default: a new one)")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(DEFAULT)}")
    options = parser.parse_intermixed_args()
    if options.rounds < 1 or not set(options.suites) <= set(SUITES):
        parser.error(f"give at least one round, and suites from: {' '.join(SUITES)}")
    if "regression" in options.suites and not options.against:
        parser.error("the suite regression needs --against")
    plots = options.plots or options.programs.parent / "plots"
    os.environ["BENCH_STEPS_PER_NANO"] = str(Bench(options.programs, 1, plots).once("calibrate")["steps"])
    for name in options.suites or DEFAULT:
        print(f"\n## {name}", flush=True)
        SUITES[name](Bench(options.programs, options.rounds, plots, options.against, options.seed))


if __name__ == "__main__":
    main()
