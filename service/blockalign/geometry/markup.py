"""The 17 landmarks, and how other markups map to them."""

import numpy as np

from blockalign.geometry.similarity import Points

NAMES = (
    "right_pupil",
    "left_pupil",
    "right_mouth_corner",
    "left_mouth_corner",
    "right_brow_outer",
    "right_brow_inner",
    "left_brow_inner",
    "left_brow_outer",
    "right_eye_outer",
    "right_eye_inner",
    "left_eye_inner",
    "left_eye_outer",
    "nose_tip",
    "right_nostril",
    "left_nostril",
    "upper_lip",
    "lower_lip",
)
RIGHT_PUPIL, LEFT_PUPIL = 0, 1
# In the CSV that `blockalign align` writes and that training reads.
COLUMNS = [f"{name}_{axis}" for name in NAMES for axis in "xy"]

_OTHER_SIDE = {"left": "right", "right": "left"}
# For each landmark, the one that takes its place in a mirror.
MIRROR = [NAMES.index("_".join(_OTHER_SIDE.get(w, w) for w in name.split("_"))) for name in NAMES]

# Blends of iBUG's points land on BioID's definitions; the nearest single points would cost
# about 1.2 points of me17. iBUG has no pupils, so these are the centres of the eyelids.
_IBUG = (
    {37: 0.25, 38: 0.25, 40: 0.25, 41: 0.25},
    {43: 0.25, 44: 0.25, 46: 0.25, 47: 0.25},
    {48: 0.75, 60: 0.25},
    {54: 0.75, 64: 0.25},
    {17: 0.6, 18: 0.3, 36: 0.1},
    {20: 0.2, 21: 0.55, 27: 0.1, 39: 0.15},
    {22: 0.55, 23: 0.2, 27: 0.1, 42: 0.15},
    {25: 0.3, 26: 0.6, 45: 0.1},
    {36: 0.95, 41: 0.05},
    {38: 0.1, 39: 0.9},
    {42: 0.9, 43: 0.1},
    {45: 0.95, 46: 0.05},
    {29: 0.15, 30: 0.6, 33: 0.25},
    {30: 0.2, 31: 0.65, 32: 0.15},
    {30: 0.2, 34: 0.15, 35: 0.65},
    {50: 0.4, 51: 0.2, 52: 0.4},
    {56: 0.2, 57: 0.6, 58: 0.2},
)
_BIOID = (0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 16, 17, 18)
_MUCT = (31, 36, 48, 54, 21, 24, 18, 15, 27, 29, 34, 32, 67, 46, 47, 51, 57)

# By a markup's number of points: for each landmark, its source points and their weights.
MARKUPS = {
    17: tuple({index: 1.0} for index in range(17)),
    20: tuple({index: 1.0} for index in _BIOID),
    68: _IBUG,
    76: tuple({index: 1.0} for index in _MUCT),
}


def with_mirrors(shapes: Points) -> Points:
    """(m, 17) shapes, followed by their mirror images."""
    return np.vstack([shapes, -shapes[:, MIRROR].conj()])


def to_landmarks(points: Points) -> Points:
    """The 17 landmarks of a shape in one of `MARKUPS`. A blend of a hidden point is hidden."""
    source = points.tolist()
    return np.array(
        [sum(source[i] * weight for i, weight in blend.items()) for blend in MARKUPS[len(source)]]
    )
