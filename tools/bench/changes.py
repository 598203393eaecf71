"""What a swap costs. docs/changing.md describes the method."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import Bench, Figures, medians, table, targets
from operation import CONNECTIONS, await_log
from servers import finish_wrk, serving
from web import site

SWAPS = 100
GAP_SECONDS = 0.02
CONFIG = """<sandstorm>
<stages>
<Counter>
class swapped.Counter
</Counter>
<Source>
class swapped.Source
</Source>
</stages>
</sandstorm>
"""


def control(bench: Bench, folder: Path, *words: str) -> tuple[float, float]:
    """The pause, and the time of the whole command, in milliseconds."""
    start = time.monotonic()
    said = subprocess.run([bench.programs / "sandstorm", "ctl", folder / "ctl", *words], check=True, text=True,
                          stdout=subprocess.PIPE).stdout
    pause = re.search(r"pause of ([\d.]+) ms", said)
    return float(pause[1]) if pause else 0, 1000 * (time.monotonic() - start)


def resident_kb(process: int) -> int:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0])


def under_load(bench: Bench, arguments: list[str], words: list[str], build: Callable[[int], bytes]) -> Figures:
    with TemporaryDirectory() as name:
        folder = Path(name)
        log, plugin = folder / "log", folder / "libswapped.so"
        (folder / "app.cfg").write_text(CONFIG)
        plugin.write_bytes(build(0))
        with log.open("w") as output, subprocess.Popen(
                [bench.programs / "sandstorm", "app.cfg", "global.control.socket=ctl", *arguments], cwd=folder,
                stderr=output, env=os.environ | {"TMPDIR": str(folder)}) as service:
            try:
                await_log(log, "Ready")
                process = int([service.pid, *re.findall(r"workers are pids (\d+)", log.read_text())][-1])
                control(bench, folder, *words)  # the first starts threads, and grows the heap
                before, taken = resident_kb(process), []
                for swap in range(1, SWAPS + 1):
                    plugin.write_bytes(build(swap))
                    taken.append(control(bench, folder, *words))
                    time.sleep(GAP_SECONDS)
                growth = resident_kb(process) - before
            finally:
                service.terminate()
        text = log.read_text()
    sent, handled, misplaced, waits = ([float(found) for found in re.findall(rf"{word} ([\d.]+)", text)]
                                       for word in ("sent", "handled", "misplaced", "waited"))
    if service.returncode != 0 or not handled:
        raise RuntimeError(text)
    pauses = [pause for pause, _ in taken]
    return {"pause": statistics.median(pauses), "longest": max(pauses), "wait": max(waits),
            "command": statistics.median(command for _, command in taken), "kb": growth / SWAPS,
            "faults": abs(sum(sent) - sum(handled)) + sum(misplaced)}


def haboob_swaps(bench: Bench) -> Figures:
    with site() as folder, serving(bench, "Haboob", folder, f"global.control.socket={folder / 'ctl'}") as server:
        wrk, pauses = server.start_wrk(6, CONNECTIONS, "close"), []
        for swap in range(SWAPS):
            pauses.append(control(bench, folder, "swap", ("HttpRecv", "CacheStage", "HttpSend")[swap % 3])[0])
        if wrk.poll() is not None:
            raise RuntimeError("the load ended before the swaps did")
        return finish_wrk(wrk) | {"pause": statistics.median(pauses), "longest": max(pauses)}


def swap(bench: Bench) -> None:
    """100 swaps of a stage that gets 100,000 events a second, and of Haboob's stages under wrk"""
    library = (bench.programs.parent / "lib/libswapped.so").read_bytes()

    def new_build(number: int) -> bytes:
        return library + str(number).encode()  # the loader ignores what follows, and takes it for another build

    swapping = ["swap", "Counter"]
    variants: dict[str, tuple[list[str], list[str], Callable[[int], bytes]]] = {
        "a new build each time": ([], swapping, new_build),
        "the same build": ([], swapping, lambda _: library),
        "a new build, in two workers": (["--workers", "2"], swapping, new_build),
        "a new build, with 10 MB of state": (["ballast=10000000"], swapping, new_build),
        "no swap, but `set`": ([], ["set", "stages.Counter.queueCapacity=4096"], lambda _: library)}
    runs = bench.in_rounds(list(variants), lambda variant: under_load(bench, *variants[variant]))

    def worst(variant: str, figure: str) -> float:
        return max(run[figure] for run in runs[variant])

    table([f"{SWAPS} times", "median pause, ms", "longest pause", "longest wait of an event", "the command, ms",
           "memory each, KB"],
          ([variant, usual["pause"], worst(variant, "longest"), worst(variant, "wait"), usual["command"], usual["kb"]]
           for variant in variants for usual in [medians(runs[variant])]))
    haboob = haboob_swaps(bench)
    table(["Haboob", "requests", "errors", "median pause, ms", "longest pause"],
          [[f"{SWAPS} swaps", haboob["requests"], haboob["errors"], haboob["pause"], haboob["longest"]]])
    print(f"\nThe library has {len(library) // 1024} KB.")
    targets(*((f"longest pause, ms: {variant}", worst(variant, "longest"), "<=", 10) for variant in list(variants)[:3]),
            ("events lost, repeated or out of order", max(worst(variant, "faults") for variant in variants), "<=", 0),
            ("Haboob's errors", haboob["errors"], "<=", 0))
