"""Gives each request an id, a log line and its metrics. No header, query or body is logged."""

import logging
import re
import secrets
import time

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blockalign.api import metrics, problems

_log = logging.getLogger("blockalign.requests")
_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
# Callers choose the method, and must not be able to make labels without end.
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class Observer:
    def __init__(self, app: ASGIApp, access_log: bool) -> None:
        self._app, self._access_log = app, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 0
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        except Exception as error:
            _log.exception("A request failed", extra={"request_id": request_id})
            if not status:
                response = await problems.respond(Request(scope), error)
                await response(scope, receive, send_marked)

        seconds, route = time.perf_counter() - began, getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        metrics.REQUESTS.labels(method, route, status).inc()
        metrics.DURATION.labels(route).observe(seconds)
        if self._access_log:
            facts = {
                "method": method,
                "route": route,
                "status": status,
                "ms": round(seconds * 1e3, 2),
            }
            _log.info("request", extra={"request_id": request_id, **facts})
        return None
