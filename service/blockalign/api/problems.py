"""Every error as application/problem+json."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from blockalign import errors
from blockalign.schemas import Problem
from blockalign.schemas.base import explain

MEDIA_TYPE = "application/problem+json"
_HEADERS: dict[type[Exception], dict[str, str]] = {
    errors.OverloadedError: {"Retry-After": "1"},
    errors.UnauthorizedError: {"WWW-Authenticate": "Bearer"},
    errors.TooSlowError: {"Connection": "close"},
}
# For OpenAPI. Naming 4XX also replaces FastAPI's own schema of a 422.
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, description in (
        ("4XX", "The request is at fault; `detail` says how to mend it."),
        ("5XX", "A 503 means that the service is busy: retry after `Retry-After` seconds."),
    )
}


def _ours(request: Request, error: Exception) -> errors.BlockalignError:
    match error:
        case errors.BlockalignError():
            return error
        case RequestValidationError():
            return errors.InvalidRequestError(explain(error.errors()))
        case ClientDisconnect():
            return errors.InvalidRequestError("The connection closed before the body's end.")
        case HTTPException(status_code=404):
            return errors.NotFoundError("There is no such route. GET /docs lists them.")
        case HTTPException(status_code=405):
            return errors.MethodNotAllowedError(f"This route takes no {request.method}. See /docs.")
    return errors.BlockalignError("The service failed. Its log has the cause, by X-Request-ID.")


async def respond(request: Request, error: Exception) -> Response:
    ours = _ours(request, error)
    headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(type(ours))
    return Response(Problem.of(ours).model_dump_json(), ours.status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    for kind in (errors.BlockalignError, RequestValidationError, ClientDisconnect, HTTPException):
        app.add_exception_handler(kind, respond)
