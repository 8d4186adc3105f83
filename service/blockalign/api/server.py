"""Running the application on uvicorn, with a worker beside it."""

import asyncio
import math
import os
import signal
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from blockalign.jobs.processes import supervised_worker
from blockalign.logs import configure_logging
from blockalign.settings import Settings

_GRACE_SECONDS = 30
_DRAINED_A_SECOND = 32 * 2**20


class ImpatientProtocol(HttpToolsProtocol):
    """Closes a connection on which no request is being served for a while.

    uvicorn's keep-alive timer stops at the first byte, so it would wait for ever on half a
    header, on the rest of a refused body, or on a caller that does not read its answer.
    """

    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        if self.cycle.response_complete:
            # A refused body is still read, or its sender would miss the refusal. At full speed,
            # many of them would keep the event loop from everyone else.
            self.flow.pause_reading()
            self.loop.call_later(len(body) / _DRAINED_A_SECOND, self._resume)

    def _resume(self) -> None:
        if not self.transport.is_closing():
            self.flow.resume_reading()

    def _check(self, before: object) -> None:
        idle = self.cycle is None or self.cycle.response_complete or self.flow.write_paused
        now = idle and (self.cycle, self.transport.get_write_buffer_size())
        if idle and now == before:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self.timeout_keep_alive, self._check, now)


def serve(settings: Settings) -> None:
    configure_logging()
    os.environ.update(settings.as_environment())
    # uvicorn raises SIGTERM again once it has drained, and the worker must still be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as running:
        if settings.processes > 1:
            folder = running.enter_context(TemporaryDirectory(prefix="blockalign-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        if settings.worker:
            running.enter_context(supervised_worker(settings))
        uvicorn.run(
            "blockalign.api.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.processes,
            http=ImpatientProtocol,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=math.ceil(settings.read_timeout),
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )
