"""Faces for tests: two public-domain portraits, labelled by the bundled model."""

import cmath
import io
import shutil
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from matplotlib import cbook
from PIL import Image

from blockalign import Aligner
from blockalign.geometry.similarity import to_points, to_xy

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "docs/images/astronaut.jpg"
# Small enough to train in seconds.
QUICK = {"stages": 4, "perturbations": 12, "theta": 0.5}


@cache
def portrait(which=0):
    """RGB pixels and landmarks."""
    path = cbook.get_sample_data("grace_hopper.jpg", asfileobj=False) if which else SAMPLE
    with Image.open(path) as image:
        pixels = np.asarray(image)
    return pixels, points_of(Aligner.load().align(pixels)[0])


def points_of(face):
    return to_points(face.points)


def me17(found, expected):
    return np.mean(abs(found - expected)) / abs(expected[1] - expected[0])


def warped(pixels, points, linear, centre, size):
    """The face under a 2 x 2 matrix, with its middle at `centre` of a (width, height) canvas."""
    shift = np.array(centre) - linear @ to_xy(points).mean(0)
    blur = max(0.45 / np.sqrt(abs(np.linalg.det(linear))) - 0.4, 0.01)
    smooth = cv2.GaussianBlur(pixels, (0, 0), blur)
    canvas = cv2.warpAffine(smooth, np.c_[linear, shift], size, borderValue=(110, 110, 110))
    return canvas, to_points(to_xy(points) @ linear.T + shift)


def placed(which=0, eyes=50, roll=0, centre=(160, 120), size=(320, 240)):
    """A portrait with `eyes` pixels between its pupils, turned by `roll` degrees."""
    pixels, points = portrait(which)
    factor = cmath.rect(eyes / abs(points[1] - points[0]), np.radians(roll))
    linear = np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])
    return warped(pixels, points, linear, centre, size)


def pair(size=(480, 240), **second):
    """Both portraits side by side, the first larger."""
    half = (size[0] // 2, size[1])
    left, first = placed(0, eyes=50, centre=(120, 120), size=half)
    right, other = placed(1, **{"eyes": 36, "centre": (120, 120), "size": half} | second)
    return np.hstack([left, right]), first, other + half[0]


def stretched(count, seed=0, only=None):
    """Gray faces of varied proportions, with their landmarks."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        pixels, points = portrait(index % 2 if only is None else only)
        linear = (np.eye(2) + rng.normal(0, 0.08, (2, 2))) * 46 / abs(points[1] - points[0])
        gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        yield warped(gray, points, linear, rng.uniform(90, 110, 2), (200, 200))


def encoded(pixels, file_format="JPEG", **options):
    file = io.BytesIO()
    image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    image.save(file, file_format, **{"quality": 95} | options)
    return file.getvalue()


def decoded(file):
    with Image.open(io.BytesIO(file)) as image:
        return np.asarray(image)


def pts_text(points):
    lines = "".join(f"{point.real:.3f} {point.imag:.3f}\n" for point in points)
    return f"version: 1\nn_points: {len(points)}\n{{\n{lines}}}\n"


def write_dataset(folder, faces):
    folder.mkdir(parents=True, exist_ok=True)
    for index, (pixels, points) in enumerate(faces):
        (folder / f"face{index:03}.jpg").write_bytes(encoded(pixels))
        (folder / f"face{index:03}.pts").write_text(pts_text(points))
    return folder


def zipped(folder):
    return Path(shutil.make_archive(str(folder), "zip", folder))
