"""The service under overload, and over many mixed requests. Both end by themselves."""

import asyncio
import random
import time
from collections import Counter

import cv2

from benchmarks import inputs
from benchmarks.bench import Bench, ms, tell
from benchmarks.load import Connection, Running, request, serving
from blockalign.imaging.photo import encode


async def _overload(server: Running, messages: list[bytes]) -> None:
    statuses, health, memory, end = Counter(), [], [], time.monotonic() + 20

    async def caller() -> None:
        connection = Connection(server.port)
        while time.monotonic() < end:
            statuses[status := await connection.send(random.choice(messages))] += 1
            await asyncio.sleep(status == 503)  # As Retry-After asks.
        connection.close()

    async def watch() -> None:
        connection = Connection(server.port)
        while time.monotonic() < end:
            began = time.perf_counter()
            assert await connection.send(request(b"", "/health", "GET")) == 200
            health.append(time.perf_counter() - began)
            memory.append(server.megabytes())
            await asyncio.sleep(0.05)
        connection.close()

    await asyncio.gather(watch(), *(caller() for _ in range(200)))
    tell(
        "200 callers, 12 MP",
        statuses=dict(statuses),
        slowest_health=ms(max(health)),
        peak=f"{max(memory):.0f} MB",
    )


def overload(bench: Bench) -> None:
    with serving(bench) as server:
        asyncio.run(_overload(server, [request(path.read_bytes()) for path in inputs.phone(bench)]))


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
            statuses[await connection.send(rng.choice(messages), rng.random() < 0.03)] += 1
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
