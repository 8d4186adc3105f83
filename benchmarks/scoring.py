"""Scores that need more than landmarks: a detector's, and a confidence's."""

import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from blockalign.geometry.boxes import Rectangle

COUNTED_SIZE = 40


def labelled_boxes(data: Path) -> dict[Path, list[Rectangle]]:
    boxes = defaultdict(list)
    for name, *box in list(csv.reader((data / "boxes/dev.csv").read_text().splitlines()))[1:]:
        boxes[data / "boxes/dev" / name].append(Rectangle(*map(float, box)))
    return boxes


def hits(labels: list[Rectangle], found: list[Rectangle]) -> list[Rectangle | None]:
    """The labelled face that each detection hits. Each face is hit once; None is a false one."""
    left, result = list(labels), []
    for box in found:
        near = [
            label
            for label in left
            if abs(label.centre - box.centre) <= label.size / 2
            and 0.5 <= box.size / label.size <= 2
        ]
        result.append(min(near, key=lambda label: abs(label.centre - box.centre), default=None))
        if result[-1]:
            left.remove(result[-1])
    return result


def detection_score(data: Path, detect: Callable[[Path], list[Rectangle]]) -> tuple[float, float]:
    """The share found of the faces of 40 px and more, and the false faces an image."""
    boxes = labelled_boxes(data)
    results = [hit for path, labels in boxes.items() for hit in hits(labels, detect(path))]
    counted = sum(box.size >= COUNTED_SIZE for labels in boxes.values() for box in labels)
    found = sum(hit.size >= COUNTED_SIZE for hit in results if hit)
    return found / counted, results.count(None) / len(boxes)


def auroc(scores: np.ndarray, good: np.ndarray) -> float:
    """The chance that a good case scores above a bad one."""
    return float((rankdata(scores)[good].mean() - (good.sum() + 1) / 2) / (~good).sum())
