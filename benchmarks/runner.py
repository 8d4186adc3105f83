"""Runs one task on one system, in that system's environment: JSON in, JSON out."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import cv2

from benchmarks.systems import SYSTEMS


def run(task: dict[str, Any]) -> dict[str, Any]:
    cv2.setNumThreads(1)
    system, kind = SYSTEMS[task["system"]](**task["settings"]), task["kind"]
    if kind == "train":
        began = time.perf_counter()
        system.train(task["faces"], Path(task["out"]))
        return {"seconds": [time.perf_counter() - began], "shapes": []}

    paths = task["paths"]
    inputs = [
        Path(p).read_bytes() if kind == "bytes" else system.prepare(cv2.imread(p)) for p in paths
    ]
    work = {
        "pixels": lambda n: system.find(inputs[n]),
        "bytes": lambda n: system.find(system.decode(inputs[n])),
        "fit": lambda n: system.fit(inputs[n], task["boxes"][n]),
        "video": lambda n: system.track(inputs[n]),
    }[kind]
    for _ in range(3):
        work(0)
    seconds, shapes = [], []
    for index, image in enumerate(inputs):
        began = time.perf_counter()
        faces = work(index)
        seconds.append(time.perf_counter() - began)
        shapes.append([system.points(face, image) if task["shapes"] else None for face in faces])
    return {"seconds": seconds, "shapes": shapes}


if __name__ == "__main__":
    json.dump(run(json.load(sys.stdin)), sys.stdout)
