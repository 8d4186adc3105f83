"""Training batches and the loss of the refiner."""

import cmath
import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from blockalign.alignment.detector import CROP, crop_for_refiner, open_network
from blockalign.alignment.kernels import Singles
from blockalign.alignment.proposals import Proposal, propose
from blockalign.geometry.boxes import SIZE_IN_RADII
from recipes.detector.augment import cut_frame, relight
from recipes.detector.photos import Photo

BACKGROUNDS, BOXED, LANDMARKED = 56, 40, 32


def _mistakes(photos: list[Photo], proposer: Path) -> list[tuple[Photo, Proposal]]:
    """What the proposer takes for a face, however faintly, where none is labelled."""
    network, found = open_network(proposer), []
    for photo in photos:
        for min_size in (14, 20, 28):
            for proposal in propose(network, photo.pixels, min_size, logit=-1.5):
                size, distance = abs(proposal.axis), abs(photo.centres - proposal.centre)
                near = distance < 0.6 * np.maximum(photo.sizes, size)
                alike = abs(np.log(photo.sizes / size)) < math.log(2.1)
                # Beside a landmarked face there may be unlabelled ones.
                known = not photo.frame or distance[0] < 0.45 * photo.sizes[0]
                if known and size > 13 and not (near & alike).any():
                    found.append((photo, proposal))
    return found


class RefinerTask:
    def __init__(
        self, boxed: list[Photo], landmarked: list[Photo], proposer: Path, seed: int
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.landmarked = landmarked
        self.faces = [(photo, i) for photo in boxed for i in np.flatnonzero(photo.sizes >= 15)]
        self.face_odds = np.cumsum([min(photo.sizes[i], 45) for photo, i in self.faces])
        self.mistakes = _mistakes(boxed + landmarked[::8], proposer)
        print(f"{len(self.faces)} faces, {len(self.mistakes)} mistakes", flush=True)
        self.hardness = np.full(len(self.mistakes), 0.3)
        self.steps = 0
        self.last = np.zeros((CROP, CROP), np.float32)

    def _draw(self, cumulative: np.ndarray, count: int) -> np.ndarray:
        return np.searchsorted(cumulative, self.rng.random(count) * cumulative[-1])

    def _crop(
        self, photo: Photo, centre: complex, axis: complex, cut: float
    ) -> tuple[Singles, Proposal]:
        """A crop that is off by as much as the proposer is."""
        rng = self.rng
        x, y, scale, roll = rng.normal(0, 1 if rng.random() < 0.75 else 1.9, 4)
        proposal = Proposal(
            centre + axis * 0.065 * complex(x, y), axis * cmath.exp(0.11 * scale + 0.14j * roll)
        )
        pixels, corner = photo.pixels, 0j
        if rng.random() < cut:
            pixels, corner = cut_frame(rng, pixels, centre, abs(axis))
        crop = crop_for_refiner(pixels, Proposal(proposal.centre - corner, proposal.axis))
        if rng.random() < 0.25:
            (height, width), (top, left) = rng.integers(6, 20, 2), rng.integers(0, CROP - 8, 2)
            place = np.s_[top : top + height, left : left + width]
            crop[place] = cv2.flip(self.last, 0)[place]
        self.last = crop
        return crop, proposal

    def _face(self, photo: Photo, index: int) -> tuple[Singles, list[float]]:
        upright = photo.frame[1] / abs(photo.frame[1]) if photo.frame else 1
        crop, (centre, axis) = self._crop(
            photo, photo.centres[index], photo.sizes[index] * upright, 0.2 if photo.frame else 0.05
        )
        box = (photo.centres[index] - centre) / axis
        sides = [math.log(side[index] / abs(axis)) for side in (photo.widths, photo.heights)]
        shift = turn = 0j
        if photo.frame:
            shift = (photo.frame[0] - centre) / axis
            turn = cmath.log(photo.frame[1] * SIZE_IN_RADII / axis)
        return crop, [box.real, box.imag, *sides, shift.real, shift.imag, turn.real, turn.imag]

    def loss(self, network: Callable[[Tensor], Tensor]) -> Tensor:
        if self.steps % 100 == 0:
            self.mistake_odds = self.hardness.cumsum()
        self.steps += 1
        drawn = self._draw(self.mistake_odds, BACKGROUNDS)
        crops = [self._crop(self.mistakes[i][0], *self.mistakes[i][1], 0.08)[0] for i in drawn]
        chosen = [self.faces[i] for i in self._draw(self.face_odds, BOXED)]
        chosen += [
            (self.landmarked[i], 0) for i in self.rng.choice(len(self.landmarked), LANDMARKED)
        ]
        faces, targets = zip(*(self._face(*face) for face in chosen), strict=True)
        pixels = relight(self.rng, np.array([*crops, *faces]))
        outputs = network(torch.from_numpy(pixels)[:, None])

        background, face = outputs[:BACKGROUNDS, 0], outputs[BACKGROUNDS:, 0]
        # The cap keeps faces that the labellers missed from being drawn ever more often.
        chance = background.detach().sigmoid().clamp(0.015, 0.4).numpy()
        self.hardness[drawn] = 0.25 * self.hardness[drawn] + 0.75 * chance
        error = functional.smooth_l1_loss(
            outputs[BACKGROUNDS:, 1:], torch.tensor(targets).float(), reduction="none", beta=0.02
        )
        # Moving the centre by a share of the size moves the landmarks more than scaling does.
        frame = error[BOXED:, 4:] * torch.tensor([2.5, 2.5, 1, 1])
        return torch.stack(
            [
                functional.softplus(background).mean(),
                functional.softplus(-face).mean(),
                error[:BOXED, :4].sum(1).mean() + 0.3 * error[BOXED:, :4].sum(1).mean(),
                1.5 * frame.sum(1).mean(),
            ]
        )
