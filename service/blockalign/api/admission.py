"""Bounds on the work in flight."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from blockalign.errors import OverloadedError


class Budget:
    """Refuses at once rather than queueing. One request alone always fits, whatever its size."""

    def __init__(self, limit: int, what: str) -> None:
        self._limit, self._what = limit, what
        self._used, self._lock = 0, threading.Lock()

    @contextmanager
    def hold(self, amount: int = 1, own: int = 0) -> Iterator[None]:
        """`own` is what the same request already holds."""
        with self._lock:
            if self._used > own and self._used + amount > self._limit:
                raise OverloadedError(f"Too many {self._what} are in flight. Retry shortly.")
            self._used += amount
        try:
            yield
        finally:
            with self._lock:
                self._used -= amount
