"""Aligned face crops."""

import math

import cv2
import numpy as np

from blockalign.geometry.markup import NAMES
from blockalign.geometry.similarity import Floats, Points, fit_frame, to_points
from blockalign.imaging.photo import Photo, Pixels, View

# Where ArcFace's training crops of 112 x 112 have these landmarks.
_ARCFACE = {
    "right_pupil": (38.2946, 51.6963),
    "left_pupil": (73.5318, 51.5014),
    "nose_tip": (56.0252, 71.7366),
    "right_mouth_corner": (41.5493, 92.3655),
    "left_mouth_corner": (70.7299, 92.2041),
}
_ANCHORS, _TEMPLATE = [NAMES.index(name) for name in _ARCFACE], to_points([*_ARCFACE.values()])


def matrix(offset: complex, factor: complex) -> Floats:
    """z -> offset + factor * z, as a (2, 3) matrix."""
    return np.array(
        [[factor.real, -factor.imag, offset.real], [factor.imag, factor.real, offset.imag]]
    )


def cut(view: View, offset: complex, factor: complex, size: int, border: int) -> Pixels:
    """A square that shows the photo's point z at offset + factor * z, without aliasing."""
    offset, factor = offset + factor * view.origin, factor * view.reduction
    pixels = view.pixels
    if abs(factor) < 0.9:
        # Interpolation alone skips pixels, so first average the part that is needed.
        middle = ((size - 1) * (0.5 + 0.5j) - offset) / factor
        reach = (0.71 * size + 2) / abs(factor)
        left, top = max(math.floor(middle.real - reach), 0), max(math.floor(middle.imag - reach), 0)
        part = pixels[
            top : max(int(middle.imag + reach), 0), left : max(int(middle.real + reach), 0)
        ]
        scale = abs(factor)
        if min(part.shape[:2]) * scale >= 1:
            pixels = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            offset += factor * (complex(left, top) + (1 / scale - 1) * (0.5 + 0.5j))
            factor /= scale
    return cv2.warpAffine(pixels, matrix(offset, factor), (size, size), borderMode=border)


def aligned_crops(
    photo: Photo, shapes: list[Points], size: int, margin: float
) -> list[tuple[Pixels, Floats]]:
    """Each face in RGB and ArcFace's framing, with the matrix from the photo to the crop."""
    if not shapes:
        return []
    template = (_TEMPLATE + (112 * margin + 0.5) * (1 + 1j)) * size / (112 * (1 + 2 * margin))
    frames = [fit_frame(shape[_ANCHORS], template - (0.5 + 0.5j)) for shape in shapes]
    view = photo.rgb(reduction=1 / max(abs(frame.axis) for frame in frames))
    return [(cut(view, *frame, size, cv2.BORDER_CONSTANT), matrix(*frame)) for frame in frames]
