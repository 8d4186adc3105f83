"""COCO keypoints as CVAT exports them: x, y, v triples counted from 0; v = 0 is unlabelled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from blockalign.datasets.labels import HIDDEN, Found, Label, UnusableError, as_text, places_of
from blockalign.schemas.base import explain


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int | str
    keypoints: list[str] = []


class _Annotation(BaseModel):
    id: int | str = "?"
    image_id: int | str
    category_id: int | str
    keypoints: list[float | None] = []
    attributes: dict[str, Any] = {}


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read(data: bytes) -> Iterator[Found]:
    try:
        file = _File.model_validate_json(as_text(data))
    except ValidationError as error:
        raise UnusableError(f"it is not COCO JSON ({explain(error.errors()[:1])})") from None
    images = {image.id: image.file_name for image in file.images}
    skeletons = {}
    for category in file.categories:
        if category.keypoints:
            try:
                skeletons[category.id] = category.keypoints, *places_of(category.keypoints)
            except UnusableError as error:
                yield UnusableError(f"category {category.id}: {error}")
    if not any(category.keypoints for category in file.categories):
        raise UnusableError("no category has keypoints; export as COCO Keypoints")

    for face in file.annotations:
        if face.category_id not in skeletons:
            continue
        names, places, size = skeletons[face.category_id]
        if face.image_id not in images:
            yield UnusableError(f"annotation {face.id}: no image has the id {face.image_id}")
        elif len(face.keypoints) != 3 * len(names):
            yield UnusableError(f"annotation {face.id}: expected {len(names)} x, y, v triples")
        else:
            points = np.full(size, HIDDEN)
            triples = np.array(face.keypoints, float).reshape(-1, 3)
            for name, (x, y, visibility) in zip(names, triples.tolist(), strict=True):
                if name in places and visibility > 0:
                    points[places[name]] = complex(x, y)
            person = face.attributes.get("person", "")
            yield Label(images[face.image_id], points, person=str(person) or None)
