"""Head pose, from a rigid average head seen through a distant camera."""

import cmath
import math

import numpy as np

from blockalign.geometry.similarity import Points

# x to the image's right, y down, z toward the camera, in radii. From recipes/head.py.
HEAD = np.array(
    [
        (-0.736, -0.462, -0.117),  # right_pupil
        (0.736, -0.462, -0.117),  # left_pupil
        (-0.619, 1.084, -0.272),  # right_mouth_corner
        (0.619, 1.084, -0.272),  # left_mouth_corner
        (-1.258, -0.762, -0.293),  # right_brow_outer
        (-0.324, -0.783, 0.201),  # right_brow_inner
        (0.324, -0.783, 0.201),  # left_brow_inner
        (1.258, -0.762, -0.293),  # left_brow_outer
        (-1.005, -0.434, -0.212),  # right_eye_outer
        (-0.458, -0.424, -0.104),  # right_eye_inner
        (0.458, -0.424, -0.104),  # left_eye_inner
        (1.005, -0.434, -0.212),  # left_eye_outer
        (0.000, 0.322, 0.587),  # nose_tip
        (-0.249, 0.467, 0.347),  # right_nostril
        (0.249, 0.467, 0.347),  # left_nostril
        (0.000, 0.902, 0.216),  # upper_lip
        (0.000, 1.400, 0.094),  # lower_lip
    ]
)
FRONTAL = HEAD[:, 0] + 1j * HEAD[:, 1]
# Lips and brows move with expression, so they say less about the head.
_TRUST = np.array([1, 1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 1, 1, 1, 0.7, 0.15])[:, None]
_CAMERA = (np.linalg.pinv(np.c_[HEAD, np.ones(len(HEAD))] * _TRUST) * _TRUST.T)[:3] + 0j


def head_pose(landmarks: Points) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees, applied to the head in that order.

    Roll comes last, so turning the image changes roll alone.
    """
    # Where the head's three axes point in the image.
    x, y, z = (_CAMERA @ landmarks).tolist()
    # Under a true rotation their squares sum to 0: take the nearest three that do.
    skew, size = x * x + y * y + z * z, abs(x) ** 2 + abs(y) ** 2 + abs(z) ** 2
    mend = skew / (size + math.sqrt(max(size**2 - abs(skew) ** 2, 0)) or 1)
    x, y, z = (axis - mend * axis.conjugate() for axis in (x, y, z))
    roll = cmath.phase(y / 1j)
    x, z = x * cmath.rect(1, -roll), z * cmath.rect(1, -roll)
    yaw = math.atan2(z.real, x.real)
    pitch = math.atan2(x.imag * math.sin(yaw) - z.imag * math.cos(yaw), abs(y))
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)
