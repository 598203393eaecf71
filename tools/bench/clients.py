"""The clients that wrk cannot play: idle ones, a slow one, and open-loop load."""

import asyncio
import random
import re
import socket
import time
from dataclasses import dataclass


def request(path: str) -> bytes:
    return f"GET {path} HTTP/1.1\r\nHost: bench\r\n\r\n".encode()


def body_length(head: bytes) -> int:
    return int(re.findall(rb"Content-Length: (\d+)", head)[0])


def download(port: int, path: str, bytes_a_second: float = float("inf")) -> tuple[socket.socket, int]:
    """Returns the connection, still open, and the size of the body, all of which has come."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(request(path))
    head, _, first = connection.recv(65536).partition(b"\r\n\r\n")
    began, got, size = time.monotonic(), len(first), body_length(head)
    buffer = bytearray(min(size, 1 << 20))
    while got < size:
        count = connection.recv_into(buffer)
        if count == 0:
            raise ConnectionError(f"{path} ended after {got} of {size} bytes")
        got += count
        time.sleep(max(0.0, began + got / bytes_a_second - time.monotonic()))
    return connection, size


@dataclass
class Reply:
    due: float  # seconds from the start
    status: int
    millis: float


async def open_loop(port: int, path: str, rate: float, seconds: float) -> list[Reply]:
    """Poisson arrivals, each on a connection that is free or new. Latency runs from when a request was due."""
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
    began = time.monotonic()

    async def ask(due: float) -> Reply:
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        writer.write(request(path))
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(body_length(head))
        idle.append((reader, writer))
        return Reply(due, int(head[9:12]), 1000 * (time.monotonic() - began - due))

    chance, due, asked = random.Random(path), 0.0, []
    while (due := due + chance.expovariate(rate)) < seconds:
        await asyncio.sleep(began + due - time.monotonic())
        asked.append(asyncio.create_task(ask(due)))
    replies = [await each for each in asked]
    for _, writer in idle:
        writer.close()
    return replies
