"""The detector's first network: places that may hold a face, over a pyramid of the image."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np
from onnxruntime import InferenceSession, RunOptions

from blockalign.alignment.compiling import brief
from blockalign.alignment.kernels import Gray, Singles
from blockalign.geometry.similarity import Points

# On each level the network sees faces of SMALLEST to SMALLEST * LEVEL_RATIO px.
SMALLEST, LEVEL_RATIO = 14.0, 4
STRIDE, _PADDED_TO = 8, 16
SIZE_UNIT = 28.0
# A close-up may be this many times as large as the image's long side.
_LARGEST = 1.3
# The smaller levels have few cells to be wrong about, so a fainter hit on them is worth a look.
_LENIENCE = 0.5
MAX_PROPOSALS = 4096
_MAX_HITS = 4 * MAX_PROPOSALS
# ONNX Runtime would keep the memory of its largest input for ever.
_LARGE, _RETURN_MEMORY = 2_000_000, RunOptions()
_RETURN_MEMORY.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")


class Proposal(NamedTuple):
    """A rotated square: |axis| is the face's size, and its phase the roll."""

    centre: complex
    axis: complex


@brief
def _hits(cells: Singles, logit: float, margin: int, scale: float) -> Points:
    """A row of (logit, centre, axis) for each cell above `logit`, in the image's own pixels."""
    found, count = np.empty(((cells[0] > logit).sum(), 3), np.complex128), 0
    for row in range(cells.shape[1]):
        for column in range(cells.shape[2]):
            if cells[0, row, column] > logit:
                score, dx, dy, log_size, roll = cells[:, row, column]
                size = SIZE_UNIT * math.exp(log_size)
                centre = complex(column + 0.5, row + 0.5) * STRIDE + complex(dx, dy) * size
                found[count, 0] = score
                found[count, 1] = (centre - complex(margin, margin)) * scale - (0.5 + 0.5j)
                found[count, 2] = cmath.rect(size * scale, roll)
                count += 1
    return found


@brief
def covers(centre: complex, size: float, others: Points, reach: float, ratio: float) -> bool:
    """Whether one of the (centre, axis) rows is within `reach` sizes, and `ratio` of the size."""
    for row in range(len(others)):
        apart, axis = others[row, 0] - centre, others[row, 1]
        own, other = size**2, axis.real**2 + axis.imag**2
        near = apart.real**2 + apart.imag**2 <= reach**2 * max(own, other)
        if near and max(own, other) <= ratio**2 * min(own, other):
            return True
    return False


@brief
def _distinct(hits: Points) -> Points:
    """Non-maximum suppression of hits that come best first: rows of (centre, axis)."""
    kept, count = np.empty((min(len(hits), MAX_PROPOSALS), 2), np.complex128), 0
    for row in range(len(hits)):
        centre, axis = hits[row, 1], hits[row, 2]
        if count < len(kept) and not covers(centre, abs(axis), kept[:count], 0.35, 1.7):
            kept[count, 0], kept[count, 1] = centre, axis
            count += 1
    return kept[:count]


def _shrink(image: Gray, factor: float) -> Gray:
    """The image at 1 / `factor`. Halving is OpenCV's only fast way to average areas."""
    while factor >= 1.5 and min(image.shape) >= 4:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        factor /= 2
    if min(image.shape) < factor:
        return image[:0]
    return image if factor == 1 else cv2.resize(image, None, fx=1 / factor, fy=1 / factor)


def propose(
    network: InferenceSession, image: Gray, min_size: float, logit: float
) -> list[Proposal]:
    """Places that score above `logit`, best first."""
    found, scale, margin = [np.empty((0, 3), complex)], min_size / SMALLEST, 0
    level, lenience = _shrink(image, scale), 0.0
    while level.size:
        height, width = level.shape
        bottom, right = (margin + -(side + 2 * margin) % _PADDED_TO for side in (height, width))
        padded = cv2.copyMakeBorder(level, margin, bottom, margin, right, cv2.BORDER_REPLICATE)
        options = _RETURN_MEMORY if padded.size > _LARGE else None
        cells = network.run(["outputs"], {"pixels": padded[None, None]}, options)[0][0]
        found.append(_hits(cells, logit - lenience, margin, scale))
        if max(height, width) * _LARGEST <= SMALLEST * LEVEL_RATIO:
            break
        # On the small levels a face may fill the frame, and the network needs room around it.
        margin, lenience = STRIDE // 2, _LENIENCE
        level, scale = _shrink(level, LEVEL_RATIO), scale * LEVEL_RATIO
    hits = np.concatenate(found)
    best_first = hits[hits[:, 0].real.argsort()[: -_MAX_HITS - 1 : -1]]
    return [Proposal(*row) for row in _distinct(best_first).tolist()]
