"""What the routes of one process share."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Annotated, TypeVar

import cv2
import numpy as np
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from blockalign.alignment.pipeline import bundled_detector
from blockalign.api import bodies
from blockalign.api.admission import Budget
from blockalign.errors import UnauthorizedError
from blockalign.imaging.photo import Photo, encode
from blockalign.jobs.queue import JobQueue
from blockalign.parallel import cores
from blockalign.settings import Settings
from blockalign.store.key import HOW_TO_GET_IT, api_key

Result = TypeVar("Result")
_DATASETS_AT_ONCE = 4


class Service:
    def __init__(self, settings: Settings) -> None:
        cv2.setNumThreads(1)  # Parallelism comes from requests.
        self.settings, self.key = settings, api_key(settings).encode()
        self.queue = JobQueue(settings)
        self.store = self.queue.store
        self.requests = Budget(settings.max_requests_in_flight, "requests")
        self.pixels = Budget(settings.max_pixels_in_flight, "pixels")
        self.datasets = Budget(_DATASETS_AT_ONCE, "dataset uploads")
        self._bytes = Budget(settings.max_bytes_in_flight, "bytes")
        self.threads = max(cores() // settings.processes, 1)
        self._pool = ThreadPoolExecutor(self.threads)

    def warm_up(self) -> None:
        """Loads the detector and the active model, and compiles the kernels if need be."""
        aligner, blank = self.store.aligner(), encode(np.zeros((64, 64, 3), np.uint8), "JPEG")
        bundled_detector().warm_up(Photo(blank).gray().pixels)
        aligner.align(blank, start=aligner.align(blank, box=(8, 8, 48, 48)))

    def close(self) -> None:
        self._pool.shutdown()
        self.queue.close()

    async def compute(self, work: Callable[[], Result]) -> Result:
        """Keeps the event loop free."""
        return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    def admit(self, request: Request, held: ExitStack, limit: int = 0) -> AsyncIterator[bytes]:
        """The body of a request that will be kept in memory, if there is room for both."""
        held.enter_context(self.requests.hold())
        limit = limit or self.settings.max_image_bytes
        body = bodies.chunks(request, limit, self.settings.read_timeout)
        return bodies.counted(body, self._bytes, held)


def service(request: Request) -> Service:
    found: Service = request.state.service
    return found


_bearer = HTTPBearer(auto_error=False, description=HOW_TO_GET_IT)


async def _require_key(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    if not (
        given and secrets.compare_digest(given.credentials.encode("latin-1"), service(request).key)
    ):
        fault = "The key is wrong" if given else "This route needs `Authorization: Bearer KEY`"
        raise UnauthorizedError(f"{fault}. {HOW_TO_GET_IT}")


NEEDS_KEY = [Depends(_require_key)]
