"""The service under overload, and over many mixed requests. Both end by themselves."""

import asyncio
import random
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import cv2
import httpx
import psutil

from benchmarks import inputs
from benchmarks.bench import Bench, ms, tell, timed
from benchmarks.load import Connection, Running, request, serving
from blockalign.imaging.photo import encode

_SECONDS = 20


async def _overload(port: int, messages: list[bytes]) -> Counter[int]:
    statuses: Counter[int] = Counter()
    end = time.monotonic() + _SECONDS

    async def caller() -> None:
        connection = Connection(port)
        while time.monotonic() < end:
            status = await connection.send(random.choice(messages))
            statuses[status] += 1
            await asyncio.sleep(status == 503)  # As Retry-After asks.
        connection.close()

    await asyncio.gather(*(caller() for _ in range(200)))
    return statuses


def _watch(url: str, pid: int) -> tuple[float, int]:
    """In a process of its own, or it would measure how busy the callers are."""
    seconds, memory, end = [], [], time.monotonic() + _SECONDS + 2
    with httpx.Client() as http:
        while time.monotonic() < end:
            seconds.append(timed(lambda: http.get(f"{url}/health").raise_for_status()))
            memory.append(psutil.Process(pid).memory_info().rss)
            time.sleep(0.05)
    return max(seconds), max(memory)


def overload(bench: Bench) -> None:
    messages = [request(path.read_bytes()) for path in inputs.phone(bench)]
    with serving(bench) as server, ProcessPoolExecutor(1) as pool:
        watched = pool.submit(_watch, server.url, server.process.pid)
        time.sleep(1)
        statuses = dict(asyncio.run(_overload(server.port, messages)))
        health, peak = watched.result()
    tell(
        "200 callers, 12 MP",
        statuses=statuses,
        slowest_health=ms(health),
        peak=f"{peak / 1e6:.0f} MB",
    )


def _mixture(bench: Bench) -> list[bytes]:
    rng, messages = random.Random(0), []
    for path in inputs.portraits(bench) * 2:
        size = rng.randint(8, 520), rng.randint(8, 400)
        rgb = cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), size)
        file = encode(
            rgb, rng.choices(["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF"], [12, 1, 1, 1, 1, 1])[0]
        )
        body = rng.choices([file, file[: len(file) // 2], rng.randbytes(999), b""], [12, 2, 1, 1])[
            0
        ]
        routes = ["", "/crop", "/overlay", "?box=9,9,99,99", "?box=x", "?model=muct", "?model=none"]
        messages.append(request(body, "/align" + rng.choices(routes, [12, 1, 1, 1, 1, 1, 1])[0]))
    return [*messages, request(inputs.phone(bench)[0].read_bytes())]


async def _soak(server: Running, messages: list[bytes], count: int) -> Counter[int]:
    statuses: Counter[int] = Counter()

    async def caller(seed: int) -> None:
        connection, rng = Connection(server.port), random.Random(seed)
        for _ in range(count // 8):
            status = await connection.send(rng.choice(messages), hang_up=rng.random() < 0.03)
            statuses[status] += 1
        connection.close()

    await asyncio.gather(*map(caller, range(8)))
    return statuses


def soak(bench: Bench) -> None:
    messages = _mixture(bench)
    with serving(bench) as server:
        asyncio.run(_soak(server, messages, 10_000))
        warm = server.megabytes()
        statuses = asyncio.run(_soak(server, messages, 100_000))
        memory = f"{warm:.0f} MB, then {server.megabytes():.0f} MB"
    failed = (bench.work / "server.log").read_text().count('"ERROR"')
    tell("100,000 mixed requests", statuses=dict(statuses), errors_logged=failed, memory=memory)
