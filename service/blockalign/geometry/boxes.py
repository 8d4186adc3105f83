"""Face boxes, and where a face lies in one."""

import cmath
import math
from typing import NamedTuple

from blockalign.geometry.similarity import Frame

# A forehead-to-chin box around the average face, in the face's own frame.
_WIDTH, _HEIGHT, _CENTRE = 3.26, 4.1, 0.15j
SIZE_IN_RADII = math.sqrt(_WIDTH * _HEIGHT)


class Rectangle(NamedTuple):
    """An upright box in image coordinates."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre: complex, width: float, height: float) -> "Rectangle":
        return cls(centre.real - width / 2, centre.imag - height / 2, width, height)

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)


def frame_in_box(box: Rectangle, roll: float = 0.0) -> Frame:
    """The likeliest frame of the face in a box; `roll` is in radians."""
    axis = cmath.rect(box.size / SIZE_IN_RADII, roll)
    return Frame(box.centre - axis * _CENTRE, axis)


def box_around(frame: Frame) -> Rectangle:
    """The inverse of `frame_in_box`."""
    scale = abs(frame.axis)
    return Rectangle.around(frame.centre + frame.axis * _CENTRE, _WIDTH * scale, _HEIGHT * scale)
