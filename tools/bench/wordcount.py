"""The wordcount plugin on 100 MB and on 1 GB, beside coreutils."""

import itertools
import random
import string
import subprocess
import tempfile
from pathlib import Path

from measure import Bench, table, targets

CONFIG = Path(__file__).resolve().parents[2] / "plugins/wordcount/wordcount.cfg"
COREUTILS = "export LC_ALL=C; tr -s '[:space:]' '\\n' <\"$1\" | sort -S 2G | uniq -c | sort -k1,1nr -k2"


def invent_text(size: int) -> bytes:
    """Lines of words from a vocabulary of 100,000, whose frequencies follow Zipf's law."""
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 11)))
                  for _ in range(100_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    text = bytearray()
    while len(text) < size:
        text += (" ".join(chance.choices(vocabulary, cum_weights=weights, k=12)) + "\n").encode()
    return bytes(text)


def timed(*command: str) -> tuple[bytes, float, float]:
    """A command's output, its seconds, and its peak memory in MB."""
    run = subprocess.run(["/usr/bin/time", "-f", "%e %M", *command], check=True, capture_output=True)
    seconds, kilobytes = run.stderr.split()[-2:]
    return run.stdout, float(seconds), int(kilobytes) / 1024


def wordcount(bench: Bench) -> None:
    """wordcount on 1 GB, checked against coreutils (takes minutes, and 3 GB of temporary files)"""
    text = invent_text(100_000_000)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "text"
        command = [str(bench.programs / "sandstorm"), str(CONFIG), f"file={file}", "top=0"]
        file.write_bytes(text)
        _, small_seconds, small_memory = timed(*command)
        with file.open("ab") as more:
            more.writelines([text] * 9)
        ours, seconds, memory = timed(*command)
        theirs, their_seconds, their_memory = timed("sh", "-c", COREUTILS, "sh", str(file))
    table(["", "seconds", "peak MB"],
          [["wordcount, 100 MB", small_seconds, small_memory], ["wordcount, 1 GB", seconds, memory],
           ["tr, sort and uniq, 1 GB", their_seconds, their_memory]])
    differing = sum(a != b for a, b in itertools.zip_longest(ours.splitlines(), theirs.splitlines()))
    targets((f"lines that differ from coreutils' {len(theirs.splitlines()):,}", differing, "<=", 0),
            ("memory: 1 GB / 100 MB", memory / small_memory, "<=", 1.2))
