"""Offer the order service ten times its capacity, hang its payments, reload it, and check what it has promised.

Usage: python3 trial.py BUILD_DIRECTORY, with sandstorm on the PATH.
"""

import asyncio
import json
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CAPACITY = 100  # orders a second: four charges at once, of 40 ms each
TARGET = 0.4
CUSTOMERS = 200
PHASES = {"cold start": 2, "overload": 3, "payments hang": 2, "recovery": 3, "reload": 3}  # in seconds


@dataclass
class Order:
    customer: str
    number: int
    phase: str
    due: float  # times run from here, so a client that falls behind hides no delay
    status: int = 0  # 0 if the connection closed first
    seconds: float = 0


class Customer:
    """Sends its orders on one connection without waiting for the answers, so that several are inside at once."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.orders: asyncio.Queue[Order | None] = asyncio.Queue()
        self.unanswered: deque[Order] = deque()

    async def run(self) -> None:
        while order := await self.orders.get():
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            answers = asyncio.create_task(self.read_answers(reader))
            while order and not answers.done():
                body = json.dumps({"customer": order.customer, "number": order.number, "cents": 100})
                head = f"POST /orders HTTP/1.1\r\nHost: shop\r\nContent-Length: {len(body)}\r\n\r\n"
                self.unanswered.append(order)
                writer.write((head + body).encode())
                order = await self.orders.get()
            while self.unanswered and not answers.done():
                await asyncio.sleep(0.01)
            writer.close()
            await answers
            self.send_first([*self.unanswered, order])
            self.unanswered.clear()

    def send_first(self, orders: list[Order | None]) -> None:
        """A worker that is being replaced closes its connections, and has not read what it leaves unanswered."""
        later = [self.orders.get_nowait() for _ in range(self.orders.qsize())]
        for order in orders + later:
            self.orders.put_nowait(order)

    async def read_answers(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                await reader.readexactly(int(re.findall(r"Content-Length: (\d+)", head)[0]))
                order = self.unanswered.popleft()
                order.status, order.seconds = int(head.split()[1]), time.monotonic() - order.due
        except (asyncio.IncompleteReadError, ConnectionError):
            pass


async def hang(port: int, seconds: float) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"POST /hang?millis={int(1000 * seconds)} HTTP/1.1\r\nHost: payments\r\n\r\n".encode())
    await reader.readline()
    writer.close()


async def offer(port: int, payments_port: int, service: subprocess.Popen[bytes]) -> list[Order]:
    customers = [Customer(port) for _ in range(CUSTOMERS)]
    running = asyncio.gather(*(customer.run() for customer in customers))
    chooser = random.Random(1)
    orders: list[Order] = []
    start = time.monotonic()
    for phase, seconds in PHASES.items():
        if phase == "payments hang":
            await hang(payments_port, seconds)
        if phase == "reload":
            service.send_signal(signal.SIGHUP)
        for _ in range(seconds * 10 * CAPACITY):
            who = chooser.randrange(CUSTOMERS)
            orders.append(Order(f"c{who}", len(orders), phase, start + len(orders) / (10 * CAPACITY)))
            await asyncio.sleep(orders[-1].due - time.monotonic())
            customers[who].orders.put_nowait(orders[-1])
    for customer in customers:
        customer.orders.put_nowait(None)
    await asyncio.wait_for(running, 30)
    return orders


@contextmanager
def serving(log: Path, *arguments: str) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """Gives the process and the port that it has chosen."""
    command = ["sandstorm", "--plugin-path", sys.argv[1], *arguments, "port=0", "global.aSocket.bindAddress=127.0.0.1"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            while process.poll() is None and "Ready." not in log.read_text():
                time.sleep(0.02)
            if process.poll() is None:
                yield process, int(re.findall(r"on port (\d+)", log.read_text())[0])
        finally:
            process.terminate()
            if process.wait() != 0:
                sys.exit(f"{' '.join(command)} ended with {process.returncode}:\n{log.read_text()}")


def p90(orders: list[Order]) -> float:
    times = sorted(order.seconds for order in orders if order.status == 201)
    return times[len(times) * 9 // 10] if times else 0


def broken_promises(orders: list[Order], journal: list[tuple[str, int]], log: str) -> Iterator[str]:
    confirmed = [(order.customer, order.number) for order in orders if order.status == 201]
    if missing := set(confirmed) - set(journal):
        yield f"{len(missing)} confirmed orders are not in the journal"
    latest: dict[str, int] = {}
    for customer, number in journal:
        if number <= latest.get(customer, -1):
            yield f"order {number} of {customer} is in the journal after order {latest[customer]}"
        latest[customer] = number
    if p90(orders) > TARGET:
        yield f"a tenth of the confirmed orders took over {p90(orders):.3f} s"
    if len(confirmed) < 0.5 * CAPACITY * (sum(PHASES.values()) - PHASES["payments hang"]):
        yield f"only {len(confirmed)} orders were confirmed"
    if odd := {order.status for order in orders} - {201, 502, 503, 504}:
        yield f"orders got the statuses {odd}"
    if "reloaded" not in log:
        yield "the reload did not happen"


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (serving(folder / "payments.log", str(HERE / "payments.cfg")) as (_, payments),
              serving(folder / "orders.log", "--workers", "1", str(HERE / "orders.cfg"), f"journal={folder}/journal",
                      f"payments=http://127.0.0.1:{payments}/charges") as (service, port)):
            orders = asyncio.run(offer(port, payments, service))
        records = [json.loads(line) for line in (folder / "journal").read_text().splitlines()]
        log = (folder / "orders.log").read_text()

    print("| Phase | Confirmed a second | Their p90, ms | Refused (503) | Failed (502, 504) |\n|---|---|---|---|---|")
    for phase, seconds in PHASES.items():
        those = [order for order in orders if order.phase == phase]
        counts = Counter(order.status for order in those)
        print(f"| {phase} | {counts[201] / seconds:.0f} | {1000 * p90(those):.0f} | {counts[503]} "
              f"| {counts[502] + counts[504]} |")
    print(f"Over all phases the p90 is {1000 * p90(orders):.0f} ms. The journal has {len(records)} orders.")
    broken = list(broken_promises(orders, [(each["customer"], each["number"]) for each in records], log))
    print("\n".join([*broken, log]) if broken else "Every promise was kept.")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
