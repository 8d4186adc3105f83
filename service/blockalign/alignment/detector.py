"""The face detector: one network proposes places, and a second judges and refines each."""

import cmath
import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime

from blockalign.alignment.kernels import Gray, Singles, resample
from blockalign.geometry.boxes import SIZE_IN_RADII, Rectangle
from blockalign.geometry.similarity import Frame

# The proposer sees faces of SMALLEST to SMALLEST * LEVEL_RATIO px on each level of a pyramid.
SMALLEST, LEVEL_RATIO = 14.0, 4
STRIDE, PADDED_TO = 8, 16
SIZE_UNIT = 28.0
# The refiner sees a square of CROP px that spans CONTEXT face sizes.
CROP, CONTEXT = 48, 1.6
# A close-up may be this many times as large as the image's long side.
_LARGEST = 1.3
_PROPOSAL_LOGIT = -1.0
MAX_PROPOSALS = 4096
_BATCH = 64


class Proposal(NamedTuple):
    """A rotated square: |axis| is the face's size, and its phase the roll."""

    centre: complex
    axis: complex


class Detection(NamedTuple):
    score: float
    box: Rectangle
    frame: Frame


def crop_for_refiner(image: Gray, proposal: Proposal) -> Singles:
    step = proposal.axis * (CONTEXT / CROP)
    return resample(image, proposal.centre - step * (CROP - 1) * (0.5 + 0.5j), step, CROP, CROP)


def open_network(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Parallelism comes from requests.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A plan for each image size would be kept for ever.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _shrink(image: Gray, factor: float) -> Gray:
    """The image at 1 / `factor`. Halving is OpenCV's only fast way to average areas."""
    while factor >= 1.5 and min(image.shape) >= 4:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        factor /= 2
    if min(image.shape) < factor:
        return image[:0]
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor)


def _distinct(places: list[tuple[complex, float]], reach: float, ratio: float) -> list[int]:
    """Non-maximum suppression on (centre, size) pairs that come best first.

    A place goes if a better one lies within `reach` of the larger size, and their sizes differ
    by less than `ratio`.
    """
    if len(places) < 2:
        return list(range(len(places)))
    centres, sizes = map(np.array, zip(*places, strict=True))
    alive, kept = np.ones(len(places), bool), []
    for index, (centre, size) in enumerate(places):
        if alive[index]:
            kept.append(index)
            larger = np.maximum(sizes, size)
            alive &= (abs(centres - centre) > reach * larger) | (
                larger > ratio * np.minimum(sizes, size)
            )
    return kept


def propose(
    network: onnxruntime.InferenceSession, image: Gray, min_size: float, logit: float
) -> list[Proposal]:
    """Places that score above `logit`, best first."""
    found: list[tuple[float, Proposal]] = []
    scale = min_size / SMALLEST
    level = _shrink(image, scale)
    margin = 0
    while level.size:
        height, width = level.shape
        bottom, right = (margin + -(side + 2 * margin) % PADDED_TO for side in (height, width))
        padded = cv2.copyMakeBorder(level, margin, bottom, margin, right, cv2.BORDER_REPLICATE)
        cells = network.run(None, {"pixels": padded[None, None]})[0][0]
        rows, columns = np.nonzero(cells[0] > logit)
        hits = zip(rows.tolist(), columns.tolist(), cells[:, rows, columns].T.tolist(), strict=True)
        for row, column, (score, dx, dy, log_size, roll) in hits:
            axis = cmath.rect(SIZE_UNIT * math.exp(log_size), roll)
            centre = complex(column + 0.5, row + 0.5) * STRIDE + complex(dx, dy) * abs(axis)
            centre = (centre - complex(margin, margin)) * scale - (0.5 + 0.5j)
            found.append((score, Proposal(centre, axis * scale)))
        if max(height, width) * _LARGEST <= SMALLEST * LEVEL_RATIO:
            break
        level, scale, margin = _shrink(level, LEVEL_RATIO), scale * LEVEL_RATIO, STRIDE // 2
    found.sort(key=lambda hit: -hit[0])
    proposals = [proposal for _, proposal in found[:MAX_PROPOSALS]]
    places = [(centre, abs(axis)) for centre, axis in proposals]
    return [proposals[index] for index in _distinct(places, reach=0.35, ratio=1.7)]


def _refined(proposal: Proposal, outputs: list[float]) -> Detection:
    logit, box_x, box_y, log_width, log_height, x, y, log_scale, roll = outputs
    centre, axis = proposal
    width, height = abs(axis) * math.exp(log_width), abs(axis) * math.exp(log_height)
    return Detection(
        score=0.5 + 0.5 * math.tanh(logit / 2),
        box=Rectangle.around(centre + axis * complex(box_x, box_y), width, height),
        frame=Frame(
            centre + axis * complex(x, y),
            axis / SIZE_IN_RADII * cmath.exp(complex(log_scale, roll)),
        ),
    )


class Detector:
    """Immutable and thread-safe."""

    def __init__(self, folder: Path) -> None:
        self._proposer = open_network(folder / "proposer.onnx")
        self._refiner = open_network(folder / "refiner.onnx")

    def detect(self, image: Gray, min_size: float, min_score: float) -> list[Detection]:
        """Faces of about `min_size` px and more, best first."""
        proposals = propose(self._proposer, image, min_size, _PROPOSAL_LOGIT)
        proposals = [p for p in proposals if abs(p.axis) > 0.7 * min_size]
        found = [face for face in self.refine(image, proposals) if face.score >= min_score]
        found.sort(key=lambda face: -face.score)
        places = [(face.box.centre, face.box.size) for face in found]
        return [found[index] for index in _distinct(places, reach=0.4, ratio=4)]

    def refine(self, image: Gray, proposals: list[Proposal]) -> list[Detection]:
        outputs = []
        for first in range(0, len(proposals), _BATCH):
            crops = [crop_for_refiner(image, p)[None] for p in proposals[first : first + _BATCH]]
            outputs += self._refiner.run(None, {"pixels": np.array(crops)})[0].tolist()
        return list(map(_refined, proposals, outputs))
