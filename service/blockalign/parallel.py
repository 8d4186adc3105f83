"""Work spread over the cores."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_PROCESSES = 1000


def cores() -> int:
    """Those that this process may use, within a container's quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):  # There is no such file, or the quota is "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


def in_parallel(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 0, ahead: int = 16
) -> Iterator[Result]:
    """In threads, as by `Executor.map`, but at most `ahead` items a thread before its reader."""
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead * threads:
                # Waking for each result would make this thread a third rival for the GIL.
                wait([pending[(ready := len(pending) // 2) - 1]])
                for _ in range(ready):
                    yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_processes(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Threads share the GIL for a sixth of an alignment, so long runs gain from processes."""
    if cores() == 1 or len(items) < _WORTH_PROCESSES:
        yield from in_parallel(work, items)
        return
    pool = ProcessPoolExecutor(cores())
    try:
        yield from pool.map(work, items, chunksize=16)
    finally:
        pool.shutdown(cancel_futures=True)
