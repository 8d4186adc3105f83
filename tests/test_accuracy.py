"""The bundled models on real faces. TEST_DATA names their folder: see docs/development.md."""

import os
from pathlib import Path

import pytest

from benchmarks.scoring import detection_score
from blockalign.datasets.dataset import read_dataset
from blockalign.geometry.boxes import Rectangle
from blockalign.training.evaluation import evaluate

pytestmark = pytest.mark.skipif("TEST_DATA" not in os.environ, reason="TEST_DATA is not set")
DATA = Path(os.environ.get("TEST_DATA", ""))


@pytest.mark.parametrize(
    ("folder", "faces", "mean", "under_10"),
    [
        ("dev/lfpw", 224, 0.032, 0.995),
        ("dev/300w-indoor", 233, 0.055, 0.93),
        ("test/bioid", 1521, 0.036, 0.998),
    ],
)
def test_landmarks(aligner, folder, faces, mean, under_10):
    score = evaluate(aligner, read_dataset([DATA / "landmarks" / folder]), lambda _: None).score()
    assert score.faces == faces
    assert score.mean_me17 <= mean
    assert score.under_10 >= under_10


def test_detection(aligner):
    def detect(path):
        return [Rectangle(**dict(face.box)) for face in aligner.align(path)]

    found, false = detection_score(DATA, detect)
    assert found >= 0.85
    assert false <= 0.1
