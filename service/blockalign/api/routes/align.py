"""/align and its variants. Photos stay in memory."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from blockalign.alignment.aligner import Aligner
from blockalign.alignment.pipeline import Stopwatch
from blockalign.api import bodies, metrics
from blockalign.api.service import Result, Service, service
from blockalign.errors import InvalidRequestError, NoFaceError, OverloadedError
from blockalign.imaging.photo import Photo, encode
from blockalign.schemas import Alignment, AlignOptions, Batch, BatchItem, CropOptions, parse
from blockalign.schemas.base import AnyModel

router = APIRouter(prefix="/align", tags=["align"])

_PICTURE: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}, "image/png": {}}}}
_ONE_IMAGE = bodies.described(
    bodies.form_of("image", image=bodies.FILE) | {"application/octet-stream": bodies.FILE}
)
_IMAGES = bodies.described(bodies.form_of("image", image={"type": "array", "items": bodies.FILE}))


class AlignQuery(AlignOptions):
    model: str | None = None
    """By default the active one."""


class OverlayQuery(AlignQuery):
    format: Literal["jpeg", "png"] = "jpeg"
    """Of the picture."""


class CropQuery(CropOptions, AlignQuery):
    face: int = Field(0, ge=0)
    """Which face, counted from the largest."""
    format: Literal["jpeg", "png"] = "png"
    """Of the picture."""


def _query(schema: type[AnyModel], request: Request) -> AnyModel:
    """FastAPI's own reading of a query model takes as long as fitting a face."""
    given = request.query_params
    return parse(schema, {**given, "start": given.getlist("start") or None})


def _described(schema: type[BaseModel]) -> dict[str, Any]:
    fields = schema.model_json_schema()["properties"].items()
    return {
        "parameters": [
            {"name": name, "in": "query", "schema": field, "description": field["description"]}
            for name, field in fields
        ]
    }


def _json(model: BaseModel, headers: dict[str, str] | None = None) -> Response:
    return Response(model.model_dump_json(), headers=headers, media_type="application/json")


def _align(
    shared: Service,
    aligner: Aligner,
    image: bytes,
    query: AlignQuery,
    finish: Callable[[Photo, Alignment, Stopwatch], Result],
) -> Result:
    watch, photo = Stopwatch(), Photo(image)
    with shared.pixels.hold(photo.width * photo.height):
        alignment = aligner.report(photo, query, watch)
        metrics.record(alignment, watch)
        return finish(photo, alignment, watch)


async def _read_form(request: Request, held: ExitStack) -> bodies.Form:
    form = await bodies.read_form(request, service(request).admit(request, held), held)
    if misplaced := form.fields.keys() & CropQuery.model_fields:
        raise InvalidRequestError(f"Put {', '.join(sorted(misplaced))} in the query, not the form.")
    return form


async def _answer(
    request: Request, query: AlignQuery, finish: Callable[[Photo, Alignment, Stopwatch], Response]
) -> Response:
    shared = service(request)
    with ExitStack() as held:
        if bodies.boundary(request):
            image = (await _read_form(request, held)).only("image").content()
        else:
            image = b"".join([chunk async for chunk in shared.admit(request, held)])
        return await shared.compute(
            lambda: _align(shared, shared.store.aligner(query.model), image, query, finish)
        )


@router.post("", response_model=Alignment, openapi_extra=_described(AlignQuery) | _ONE_IMAGE)
async def align(request: Request) -> Response:
    """17 landmarks for each face. Send the photo as the raw body, or as the file `image`."""
    query = _query(AlignQuery, request)

    def finish(_: Photo, alignment: Alignment, watch: Stopwatch) -> Response:
        timing = ", ".join(f"{step};dur={took * 1e3:.2f}" for step, took in watch.steps.items())
        return _json(alignment, {"Server-Timing": timing})

    return await _answer(request, query, finish)


@router.post(
    "/overlay",
    response_class=Response,
    responses=_PICTURE,
    openapi_extra=_described(OverlayQuery) | _ONE_IMAGE,
)
async def overlay(request: Request) -> Response:
    """The upright photo with its landmarks drawn."""
    query = _query(OverlayQuery, request)

    def finish(photo: Photo, alignment: Alignment, _: Stopwatch) -> Response:
        picture = encode(Aligner.overlay(photo, alignment.faces), query.format)
        return Response(picture, media_type=f"image/{query.format}")

    return await _answer(request, query, finish)


@router.post(
    "/crop",
    response_class=Response,
    responses=_PICTURE,
    openapi_extra=_described(CropQuery) | _ONE_IMAGE,
)
async def crop(request: Request) -> Response:
    """One face in ArcFace's framing.

    `X-Transform` holds the 2 × 3 matrix from the photo to the crop, row by row, and `X-Faces`
    the number of faces found.
    """
    query = _query(CropQuery, request)

    def finish(photo: Photo, alignment: Alignment, _: Stopwatch) -> Response:
        faces = alignment.faces
        if query.face >= len(faces):
            raise NoFaceError(f"There is no face {query.face}: the photo has {len(faces)}.")
        [cut] = Aligner.crop(photo, [faces[query.face]], size=query.size, margin=query.margin)
        transform = ",".join(f"{value:.9g}" for value in cut.transform.flat)
        headers = {"X-Transform": transform, "X-Faces": str(len(faces))}
        return Response(encode(cut.image, query.format), 200, headers, f"image/{query.format}")

    return await _answer(request, query, finish)


@router.post("/batch", response_model=Batch, openapi_extra=_described(AlignQuery) | _IMAGES)
async def batch(request: Request) -> Response:
    """A result or an error for each multipart file, in order."""
    query = _query(AlignQuery, request)
    shared = service(request)
    # Queueing a whole batch at once would make every other caller wait for its end.
    turns = asyncio.Semaphore(shared.threads)

    async def item(aligner: Aligner, upload: bodies.Upload) -> BatchItem:
        def work() -> Alignment:
            return _align(shared, aligner, upload.content(), query, lambda _, found, __: found)

        async with turns:
            while True:
                done = await shared.compute(partial(BatchItem.attempt, upload.filename, work))
                # The batch has been admitted, so an image of it waits for its pixels.
                if not done.error or done.error.code != OverloadedError.code:
                    return done
                await asyncio.sleep(0.05)

    with ExitStack() as held:
        if not (uploads := (await _read_form(request, held)).uploads):
            raise InvalidRequestError("The form holds no file. With curl: -F image=@FILE ...")
        aligner = await shared.compute(lambda: shared.store.aligner(query.model))
        items = await asyncio.gather(*(item(aligner, upload) for upload in uploads))
        return await shared.compute(lambda: _json(Batch(items=items)))
