"""The compiled inner loops, shared by detection, training and fitting.

They release the GIL and check no bounds: every index is clamped here, or follows from sizes that
`Cascade` has validated. They stay in one file because numba's cache watches only the file of the
function that is called.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba import float32, int32, uintp
from numpy.typing import NDArray

from blockalign.alignment.simd import LANES, load, maximum, minimum, splat, store
from blockalign.geometry.shape_model import RIGID
from blockalign.geometry.similarity import Floats, Points

Gray = NDArray[np.uint8]
Singles = NDArray[np.float32]
Indices = NDArray[np.intp]
Function = TypeVar("Function", bound=Callable[..., Any])

ORIENTATIONS = LANES
# Patches stay within this many radii of the centre, which bounds the sampled window.
REACH = 3.0
_MOST_DEVIATIONS = 6
_FAR = 1e7


class Patch(NamedTuple):
    """What is measured around each point: `cells` x `cells` histograms or gray values."""

    width: float  # in radii of the face
    cells: int
    cell: int  # a histogram's side in samples, or 0 for gray values

    @property
    def size(self) -> int:
        """The number of features."""
        return self.cells**2 * (ORIENTATIONS if self.cell else 1)


class Sites(NamedTuple):
    """The shape model at the points that carry a patch."""

    mean: Points
    modes: Points


class Program(NamedTuple):
    """A cascade's stages, packed for `fit`."""

    widths: Floats  # (stages,), of the patches
    layout: Indices  # (stages, 4): cells, cell, outputs, features
    weights: NDArray[np.int16]  # all rows of all stages; half the memory traffic of float32
    affine: Floats  # (stages, parameters, 2): each row's scale and bias
    deviations: Floats  # of the shape modes


def _kernel(function: Function) -> Function:
    # Fast maths without its no-NaN promise, which would let LLVM drop the clamps.
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    }
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder is writable, so compile at each start.
        return cast(Function, numba.njit(**options)(function))


@_kernel
def _clamp(value: float, low: float, high: float) -> float:
    """NaN becomes `low`."""
    value = value if value > low else low
    return value if value < high else high


@_kernel
def _shrink(image: Gray, factor: int, left: int, top: int, width: int, height: int) -> Singles:
    """A region of the image as it is after averaging `factor` x `factor` blocks."""
    out = np.empty((height, width), np.float32)
    first = min(left * factor, image.shape[1] - 1)
    inside = min(width * factor, image.shape[1] - first)
    sums = np.empty(width * factor, np.float32)
    weight = float32(1 / factor**2)
    for y in range(height):
        line = out[y] if factor == 1 else sums
        line[:] = 0
        for row in range((top + y) * factor, (top + y + 1) * factor):
            pixels = image[min(row, image.shape[0] - 1), first:]
            for x in range(inside):
                line[x] += pixels[x]
        for x in range(inside, len(line)):
            line[x] = line[inside - 1]
        if factor == 2:  # The commonest case: a constant stride lets it vectorise.
            for x in range(width):
                out[y, x] = (sums[2 * x] + sums[2 * x + 1]) * weight
        elif factor > 2:
            out[y] = 0
            for offset in range(factor):
                for x in range(width):
                    out[y, x] += sums[uintp(x * factor + offset)] * weight
    return out


@_kernel
def _covered(start: float, across: float, down: float, size: int) -> tuple[int, int]:
    """Along one image axis, the first pixel under a grid and the count, which is at least 2."""
    low = _clamp(start + min(across, 0) + min(down, 0), 0, size - 1)
    high = _clamp(start + max(across, 0) + max(down, 0), low, size - 1)
    return int(low), int(high) - int(low) + 2


@_kernel
def resample(image: Gray, origin: complex, step: complex, height: int, width: int) -> Singles:
    """The image on the grid origin + step * (x + iy), with its border repeated outside.

    The image is first shrunk by the nearest whole factor, or a coarse grid would alias.
    """
    factor = int(_clamp(abs(step) + 0.5, 1, min(image.shape)))
    origin = (origin - (factor - 1) * (0.5 + 0.5j)) / factor
    step = step / factor
    across, down = step * (width - 1), step * 1j * (height - 1)
    left, columns = _covered(origin.real, across.real, down.real, -(-image.shape[1] // factor))
    top, rows = _covered(origin.imag, across.imag, down.imag, -(-image.shape[0] // factor))
    source = _shrink(image, factor, left, top, columns, rows).ravel()

    out = np.empty((height, width), np.float32)
    corners = np.empty(width, np.uint32)
    right, below = np.empty(width, np.float32), np.empty(width, np.float32)
    dx, dy = float32(step.real), float32(step.imag)
    last_x, last_y = float32((columns - 1) * 0.999999), float32((rows - 1) * 0.999999)
    stride, one = uintp(columns), uintp(1)
    for y in range(height):
        start = origin + step * 1j * y - complex(left, top)
        x0, y0 = float32(start.real), float32(start.imag)
        for x in range(width):
            u = _clamp(x0 + dx * float32(int32(x)), float32(0), last_x)
            v = _clamp(y0 + dy * float32(int32(x)), float32(0), last_y)
            corners[x] = int32(v) * int32(columns) + int32(u)
            right[x], below[x] = u - float32(int32(u)), v - float32(int32(v))
        for x in range(width):
            at = uintp(corners[x])
            upper = source[at] + right[x] * (source[at + one] - source[at])
            at += stride
            lower = source[at] + right[x] * (source[at + one] - source[at])
            out[y, x] = upper + below[x] * (lower - upper)
    return out


def _wedge_normals(turn: float) -> Singles:
    """A gradient splits between the two nearest of eight directions, without trigonometry.

    Its share in one direction is the smaller of its distances from the two neighbouring ones, or
    0 if that is negative. These are the x and then the y of the normals that measure one side.
    """
    angles = np.arange(ORIENTATIONS) * math.pi / 4 + turn
    return np.concatenate([np.cos(angles), np.sin(angles)]).astype(np.float32)


_NORMALS = np.concatenate([_wedge_normals(math.pi / 4), _wedge_normals(-math.pi / 4)])


@_kernel
def _orientations(window: Singles) -> Singles:
    """(h, w) pixels as (h - 2, w - 2, 8) gradient strengths."""
    height, width = window.shape[0] - 2, window.shape[1] - 2
    out = np.empty((height, width, ORIENTATIONS), np.float32)
    ax, ay, bx, by = load(_NORMALS, 0), load(_NORMALS, 8), load(_NORMALS, 16), load(_NORMALS, 24)
    for y in range(height):
        above, line, below = window[y], window[y + 1], window[y + 2]
        for x in range(width):
            gx, gy = splat(line[x + 2] - line[x]), splat(below[x + 1] - above[x + 1])
            share = maximum(minimum(gx * ax + gy * ay, gx * bx + gy * by), splat(0))
            store(out, (y * width + x) * ORIENTATIONS, share)
    return out


@_kernel
def _pool(
    source: Singles,
    start: int,
    stride: int,
    lines: int,
    line_stride: int,
    fraction: float,
    cells: int,
    cell: int,
    out: Singles,
) -> None:
    """Along each line, sums of 8-vectors under `cells` overlapping tents: out[cell, line]."""
    for index in range(cells):
        for first in range(0, lines, 4):
            # Four sums at a time hide the latency of each; the last group may repeat lines.
            line = min(first, lines - 4)
            a = b = c = d = splat(0)
            at = start + line * line_stride + index * cell * stride
            for tap in range(2 * cell):
                weight = splat(float32(cell) - abs(float32(tap + 1 - cell) - fraction))
                a += weight * load(source, at)
                b += weight * load(source, at + line_stride)
                c += weight * load(source, at + 2 * line_stride)
                d += weight * load(source, at + 3 * line_stride)
                at += stride
            at = (index * lines + line) * ORIENTATIONS
            store(out, at, a)
            store(out, at + ORIENTATIONS, b)
            store(out, at + 2 * ORIENTATIONS, c)
            store(out, at + 3 * ORIENTATIONS, d)


@_kernel
def _histograms(
    image: Gray, centre: complex, step: complex, places: Points, cells: int, cell: int, out: Singles
) -> None:
    """Orientation histograms around `places`, which count steps from `centre`.

    Patches overlap, so the face is sampled once, and each patch pools at its fractional place.
    """
    span = (cells + 1) * cell
    left, top = math.floor(places.real.min()), math.floor(places.imag.min())
    width = math.floor(places.real.max()) - left + span
    height = math.floor(places.imag.max()) - top + span
    origin = centre + step * complex(left - span / 2, top - span / 2)
    field = _orientations(resample(image, origin, step, height + 2, width + 2))
    rows = np.empty(cells * span * ORIENTATIONS, np.float32)
    size, one = cells * cells * ORIENTATIONS, ORIENTATIONS
    # Flat patches must not amplify their noise.
    floor = float32(0.25 * cells**2 * cell**4)
    for index, place in enumerate(places):
        x, y = math.floor(place.real), math.floor(place.imag)
        start = ((y - top) * width + x - left) * one
        patch = out[index * size : (index + 1) * size]
        _pool(field, start, width * one, span, one, float32(place.imag - y), cells, cell, rows)
        _pool(rows, 0, one, cells, span * one, float32(place.real - x), cells, cell, patch)
        total = floor
        for i in range(size):
            total += patch[i]
        scale = float32(1) / total
        for i in range(size):
            patch[i] = np.sqrt(patch[i] * scale)


@_kernel
def _gray_patches(
    image: Gray, centre: complex, step: complex, places: Points, side: int, out: Singles
) -> None:
    """Gray values around `places`, each patch with zero mean and at most unit length."""
    size = side * side
    for index, place in enumerate(places):
        origin = centre + step * (place - (side - 1) * (0.5 + 0.5j))
        patch = resample(image, origin, step, side, side).ravel()
        patch -= patch.mean()
        out[index * size : (index + 1) * size] = patch / np.sqrt((patch * patch).sum() + size)


@_kernel
def describe(image: Gray, parameters: Floats, sites: Sites, patch: Patch, out: Singles) -> None:
    """The features d of the shape with these parameters, patch after patch."""
    places = sites.mean.copy()
    for mode in range(len(sites.modes)):
        for index in range(len(places)):
            places[index] += parameters[RIGID + mode] * sites.modes[mode, index]
    spacing = patch.width / (patch.cells * max(patch.cell, 1))
    for index, place in enumerate(places):
        x, y = _clamp(place.real, -REACH, REACH), _clamp(place.imag, -REACH, REACH)
        places[index] = complex(x / spacing, y / spacing)
    centre = complex(parameters[0], parameters[1])
    step = complex(parameters[2], parameters[3]) * spacing
    if patch.cell:
        _histograms(image, centre, step, places, patch.cells, patch.cell, out)
    else:
        _gray_patches(image, centre, step, places, patch.cells, out)


@_kernel
def _predict(weights: NDArray[np.int16], features: Singles) -> float:
    total = float32(0)
    for index in range(len(weights)):
        total += float32(weights[index]) * features[index]
    return total


@_kernel
def _advance(parameters: Floats, change: Floats, deviations: Floats) -> None:
    """p <- p + δp, where the rigid part of δp is measured in the face's own frame."""
    axis = complex(parameters[2], parameters[3])
    shift, turn = axis * complex(change[0], change[1]), axis * complex(change[2], change[3])
    for index, move in enumerate((shift.real, shift.imag, turn.real, turn.imag)):
        parameters[index] = _clamp(parameters[index] + move, -_FAR, _FAR)
    for index in range(RIGID, len(change)):
        limit = _MOST_DEVIATIONS * deviations[index - RIGID]
        parameters[index] = _clamp(parameters[index] + change[index], -limit, limit)


@_kernel
def fit(image: Gray, parameters: Floats, sites: Sites, program: Program, signals: Floats) -> None:
    """Runs the stages on `parameters` in place, each by Eq. 19.

    `signals` gets one number a stage for judging the fit: the log length of its step, or the
    output of a stage that has just one and so only looks. Last comes how odd the shape is.
    """
    offset = 0
    for stage, width in enumerate(program.widths):
        cells, cell, outputs, size = program.layout[stage]
        features, change = np.empty(size, np.float32), np.empty(outputs)
        describe(image, parameters, sites, Patch(width, cells, cell), features)
        for row in range(outputs):
            scale, bias = program.affine[stage, row]
            change[row] = bias + scale * _predict(program.weights[offset : offset + size], features)
            offset += size
        if outputs == 1:
            signals[stage] = change[0]
            continue
        _advance(parameters, change, program.deviations)
        length = 1e-6
        for row in range(outputs):
            # A rigid parameter moves every point by its full amount, and a mode shares it out.
            length += change[row] ** 2 * (len(sites.mean) if row < RIGID else 1)
        signals[stage] = math.log(length) / 2
    oddness = 0.0
    for mode, deviation in enumerate(program.deviations):
        oddness += (parameters[RIGID + mode] / deviation) ** 2
    signals[-1] = math.log1p(oddness)


@_kernel
def describe_all(
    images: Gray, owners: Indices, parameters: Floats, sites: Sites, patch: Patch, out: Singles
) -> None:
    """`describe` for each row of `parameters`, on the image that owns it."""
    for row, owner in enumerate(owners):
        describe(images[owner], parameters[row], sites, patch, out[row])


@_kernel
def fit_all(
    images: Gray, owners: Indices, parameters: Floats, sites: Sites, program: Program, out: Floats
) -> None:
    """`fit` for each row of `parameters`, on the image that owns it."""
    for row, owner in enumerate(owners):
        fit(images[owner], parameters[row], sites, program, out[row])
