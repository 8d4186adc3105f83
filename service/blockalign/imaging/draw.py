"""Landmarks drawn on a picture."""

import cv2
import numpy as np

from blockalign.geometry.similarity import Points, radius, to_xy
from blockalign.imaging.photo import Pixels

GREEN, AMBER, WHITE, _BLACK = (40, 255, 110), (255, 176, 0), (255, 255, 255), (0, 0, 0)
# OpenCV draws at fractional places when given fixed-point numbers.
_BITS = 4
# OpenCV's own small circles come out as diamonds.
_CIRCLE = np.exp(2j * np.pi * np.arange(12) / 12)


def draw_points(rgb: Pixels, points: Points, colour: tuple[int, int, int]) -> None:
    """Dots in proportion to the face, outlined so that they show on any skin."""
    side = max(rgb.shape)
    dot = min(max(float(radius(points)) / 22, 1), side / 50 + 1)
    for point in points[abs(points) < 2 * side] * 2**_BITS:
        for size, paint in ((dot * 1.4, _BLACK), (dot, colour)):
            outline = to_xy(point + size * 2**_BITS * _CIRCLE).round().astype(np.int32)
            cv2.fillConvexPoly(rgb, outline, paint, cv2.LINE_AA, _BITS)


def draw_face(rgb: Pixels, points: Points, confidence: float, label: str = "") -> None:
    """Green if the fit is probably right, else amber."""
    colour = GREEN if confidence >= 0.5 else AMBER
    draw_points(rgb, points, colour)
    if label:
        size = float(radius(points))
        place = round(points.real.min()), round(points.imag.min() - size / 2)
        scale, thickness = max(size / 60, 0.35), max(round(size / 40), 1)
        cv2.putText(rgb, label, place, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness)
