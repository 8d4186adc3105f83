import numpy as np
import pytest

from blockalign.geometry.similarity import to_points
from tests.support.faces import encoded, me17, placed, points_of


def through(transform, face):
    return to_points(np.c_[face.points, np.ones(17)] @ transform.T)


def test_the_default_crop_has_arcface_framing(aligner):
    rgb, _ = placed(roll=25)
    [face] = aligner.align(rgb)
    [crop] = aligner.crop(rgb, [face])
    assert crop.image.shape == (112, 112, 3)
    assert crop.image[..., 0].mean() > crop.image[..., 2].mean() + 10
    assert abs(through(crop.transform, face)[:2] - [38.3 + 51.7j, 73.5 + 51.5j]).max() < 3


@pytest.mark.parametrize("eyes", [40, 150, 700])
def test_the_transform_says_where_the_face_is_in_the_crop(aligner, eyes):
    rgb, _ = placed(eyes=eyes, roll=-20, centre=(3 * eyes, 3 * eyes), size=(6 * eyes + 1, 7 * eyes))
    file = encoded(rgb)
    [face] = aligner.align(file)
    [crop] = aligner.crop(file, [face], size=256, margin=0.25)
    expected = through(crop.transform, face)
    assert abs(expected[1] - expected[0]) == pytest.approx(35.2 / 112 * 256 / 1.5, rel=0.1)
    assert me17(points_of(aligner.align(crop.image)[0]), expected) < 0.02


def test_fine_stripes_do_not_alias(aligner):
    rgb, _ = placed(eyes=300, centre=(700, 700), size=(1400, 1400))
    stripes = np.tile(np.array([0, 255], np.uint8), (1400, 700))
    [crop] = aligner.crop(stripes, aligner.align(rgb))
    assert crop.image.std() < 12


def test_the_overlay_marks_each_landmark_on_a_copy(aligner):
    rgb, _ = placed(eyes=90)
    before, [face] = rgb.copy(), aligner.align(rgb)
    overlay = aligner.overlay(rgb, [face])
    x, y = face.points.round().astype(int).T
    assert (overlay[y, x, 1].astype(int) - overlay[y, x, 0] > 100).all()
    assert (rgb == before).all()
    assert (overlay != rgb).any(2).mean() < 0.05
