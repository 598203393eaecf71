"""The NATS plugin beside a bare nats.c program. docs/nats.md describes the method."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence

from measure import Bench, Figures, Rounds, medians, ratio, table, targets
from servers import free_ports

EVENTS = 100_000


def with_fresh_broker(bench: Bench, variant: str) -> Figures:
    measurement, *arguments = variant.split()
    port = free_ports(1)[0]
    with tempfile.TemporaryDirectory() as store, subprocess.Popen(
            ["nats-server", "-a", "127.0.0.1", "-p", str(port), "-js", "-sd", store],
            stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.02)
            return bench.once(measurement, f"nats://127.0.0.1:{port}", *arguments)
        finally:
            server.kill()


def nats(bench: Bench) -> None:
    """small and large events through NATS JetStream, beside a bare nats.c program"""
    def run(variants: Sequence[str]) -> Rounds:
        return bench.in_rounds(variants, lambda variant: with_fresh_broker(bench, variant))

    rows: list[list[str | float]] = []
    shares = []
    for size, count in ((256, EVENTS), (65_536, 3000)):
        ours = f"nats {count} 1 0 {size}"
        names = {ours: "Sandstorm"} | {f"nats-bare {count} {batch} {size}": f"nats.c, fetching {batch}"
                                       for batch in (256, 1024)}
        runs = run(list(names))
        rows += ([f"{size:,}", name, medians(runs[variant])["rate"], medians(runs[variant])["cpu"]]
                 for variant, name in names.items())
        shares.append((f"{size:,} bytes: ours / the better nats.c",
                       min(ratio(runs, "rate", ours, other) for other in list(names)[1:]), ">=", 0.8))
    table(["Bytes", "", "events/s", "the client's CPU, us an event"], rows)

    one, two = "nats 300 1 10 256", "nats 300 2 10 256"
    sharing = run([one, two])
    few, many = (with_fresh_broker(bench, f"nats {count} 1 0 256")["kb"] for count in (EVENTS // 2, 5 * EVENTS))
    targets(*shares,
            ("a stage that sleeps 10 ms: two receivers / one", ratio(sharing, "rate", two, one), ">=", 1.8),
            ("peak memory: 500,000 events / 50,000", many / few, "<=", 1.2))
