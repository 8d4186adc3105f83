"""Training batches and the loss of the proposer."""

import cmath
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from blockalign.alignment.kernels import Singles, resample
from blockalign.alignment.proposals import SIZE_UNIT, STRIDE
from recipes.detector.augment import cut_frame, relight
from recipes.detector.photos import Photo

SIDE, BATCH = 112, 32
# Wider than what one pyramid level is responsible for, so that neighbours overlap.
SMALLEST, LARGEST = 11.5, 72.0
_ticks = (np.arange(SIDE // STRIDE) + 0.5) * STRIDE - 0.5
CELLS = (_ticks + 1j * _ticks[:, None]).ravel()


class ProposerTask:
    def __init__(self, boxed: list[Photo], landmarked: list[Photo], seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.boxed, self.landmarked = boxed, landmarked
        self.faces = [(photo, i) for photo in boxed for i in np.flatnonzero(photo.sizes >= 13)]
        # A crowd's faces come along with their neighbours; large faces are rare.
        odds = [min(p.sizes[i], 60) / np.sqrt((p.sizes >= 13).sum()) for p, i in self.faces]
        self.cumulative = np.cumsum(odds) / np.sum(odds)

    def _view(self) -> tuple[Photo, Singles, complex, complex, tuple[complex, complex]]:
        """A random crop, the origin and step of its grid, and the corners of the photo's part."""
        rng = self.rng
        kind = rng.random()
        turn = rng.normal(0, 0.12) if rng.random() < 0.65 else rng.uniform(-0.95, 0.95)
        if kind < 0.12:
            photo = self.boxed[rng.integers(len(self.boxed))]
            pixels, corner = photo.pixels, 0j
            step = cmath.rect(math.exp(rng.uniform(-0.4, 1.4)), turn)
            middle = complex(*(rng.uniform(0.2, 0.8, 2) * pixels.shape[::-1]))
        else:
            if kind < 0.32:
                photo, index = self.landmarked[rng.integers(len(self.landmarked))], 0
            else:
                photo, index = self.faces[np.searchsorted(self.cumulative, rng.random())]
            centre, size = photo.centres[index], photo.sizes[index]
            seen = math.exp(rng.uniform(math.log(SMALLEST), math.log(min(LARGEST, 1.6 * size))))
            step = cmath.rect(size / seen, turn)
            middle = centre + step * complex(*rng.uniform(-0.46, 0.46, 2)) * (SIDE - seen / 2)
            pixels, corner = photo.pixels, 0j
            if rng.random() < (0.4 if photo.frame else 0.04):
                pixels, corner = cut_frame(rng, pixels, centre, size)
        origin = middle - step * (SIDE - 1) * (0.5 + 0.5j)
        height, width = pixels.shape
        crop = resample(pixels, origin - corner, step, SIDE, SIDE)
        return photo, crop, origin, step, (corner, corner + complex(width, height))

    def _example(self) -> tuple[Singles, Singles]:
        """A crop, and per cell: the weights of face, background and roll, then the four targets."""
        photo, crop, origin, step, (low, high) = self._view()
        target = np.zeros((7, len(CELLS)), np.float32)
        # A landmarked photo may hold other faces, so only its own face's parts are background.
        target[1] = 1
        centres, sizes = (photo.centres - origin) / step, photo.sizes / abs(step)
        if photo.frame:
            target[1] = abs(CELLS - centres[0]) < 0.6 * sizes[0]
        near = np.flatnonzero(abs(centres - SIDE * (0.5 + 0.5j)) < 0.71 * SIDE + sizes / 2)
        if not len(near):
            return crop, target
        centres, sizes, places = centres[near], sizes[near], photo.centres[near]
        distance = abs(CELLS - centres[:, None])
        unsure = (distance < np.maximum(0.42 * sizes, 7.5)[:, None]) & (sizes < 110)[:, None]
        target[1, unsure.any(0)] = 0
        visible = (low.real < places.real) & (places.real < high.real)
        visible &= (low.imag < places.imag) & (places.imag < high.imag)
        wanted = visible & (sizes >= SMALLEST - 0.5) & (sizes <= LARGEST + 1)
        hits = (distance < np.maximum(0.2 * sizes, 5.7)[:, None]) & wanted[:, None]
        cells = np.flatnonzero(hits.any(0))
        owner = np.where(hits, distance, np.inf)[:, cells].argmin(0)
        offsets = (centres[owner] - CELLS[cells]) / sizes[owner]
        weight = hits.sum(1)[owner] ** -0.5
        # People mostly hold their heads upright, which makes the crop's turn a noisy label.
        roll = cmath.phase((photo.frame[1] if photo.frame else 1) / step)
        target[0, cells], target[2, cells] = weight, weight * (2 if photo.frame else 0.4)
        target[3:6, cells] = offsets.real, offsets.imag, np.log(sizes[owner] / SIZE_UNIT)
        target[6] = roll
        return crop, target

    def loss(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        crops, targets = map(np.array, zip(*(self._example() for _ in range(BATCH)), strict=True))
        outputs = network(torch.from_numpy(relight(self.rng, crops))[:, None]).flatten(2)
        target = torch.from_numpy(targets)
        face, background, rolled = target[:, 0], target[:, 1], target[:, 2]
        logit = outputs[:, 0]
        chance = logit.sigmoid()
        focal = face * (1 - chance) * functional.softplus(-logit)
        focal = focal + background * chance**2 * functional.softplus(logit)
        error = functional.smooth_l1_loss(
            outputs[:, 1:], target[:, 3:], reduction="none", beta=0.05
        )
        terms = [
            focal.sum(),
            1.5 * (face[:, None] * error[:, :3]).sum(),
            (rolled * error[:, 3]).sum(),
        ]
        return torch.stack(terms) / (2.5 * BATCH)
