"""Random changes that leave a face a face."""

import cv2
import numpy as np

from blockalign.alignment.kernels import Gray, Singles


def cut_frame(
    rng: np.random.Generator, pixels: Gray, centre: complex, size: float
) -> tuple[Gray, complex]:
    """The photo with its borders moved up to or into a face, and the new top left corner."""
    reach = np.where(rng.random(4) < 0.6, rng.uniform(0.22, 0.75, 4), 3) * size
    left, top = max(int(centre.real - reach[0]), 0), max(int(centre.imag - reach[1]), 0)
    cut = pixels[top : int(centre.imag + reach[2]) + 1, left : int(centre.real + reach[3]) + 1]
    return (cut.copy(), complex(left, top)) if cut.size else (pixels, 0j)


def relight(rng: np.random.Generator, crops: Singles) -> Singles:
    """(n, h, w) crops with other sharpness, gamma, contrast and noise."""
    count = len(crops)
    for index in np.flatnonzero(rng.random(count) < 0.15):
        crops[index] = cv2.GaussianBlur(crops[index], (5, 5), rng.uniform(0.4, 1.1))

    def each(values: np.ndarray) -> Singles:
        return values.astype(np.float32)[:, None, None]

    gain = np.exp(-np.abs(rng.normal(0, 0.45, count))) * 1.15
    crops = (crops / 255 + 1e-4) ** each(np.exp(rng.normal(0, 0.3, count)))
    crops = crops * each(255 * gain) + each(255 * (1 - gain) * rng.random(count) ** 2)
    noise = rng.standard_normal(crops.shape[1:], np.float32)
    return np.clip(crops + noise * each(rng.exponential(1.5, count)), 0, 255)
