"""In process, beside the peers: accuracy, and speed on one core."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks import inputs
from benchmarks.bench import Bench, Result, ms, tell
from benchmarks.scoring import detection_score
from blockalign import Aligner
from blockalign.geometry.boxes import Rectangle
from blockalign.schemas import Score
from blockalign.training.charts import png

SYSTEMS = ("blockalign", "dlib", "mediapipe")
# Each peer is scored with whichever of these does best. It is timed at its defaults, its fastest.
SCORED_WITH: dict[str, list[dict[str, Any]]] = {
    "blockalign": [{}],
    "dlib": [{"upsample": 0}, {"upsample": 1}],
    "mediapipe": [
        {"refine_landmarks": True, "max_num_faces": 10, "min_detection_confidence": threshold}
        for threshold in (0.5, 0.2)
    ],
}


def scored(score: Score) -> dict[str, str]:
    shares = {"mean": score.mean_me17, "median": score.median_me17, "under_10": score.under_10}
    return {name: f"{share:.2%}" for name, share in shares.items()} | {"missed": str(score.missed)}


def race(
    bench: Bench, what: str, kind: str, paths: list[Path], rounds: int = 3
) -> dict[str, float]:
    """Systems take turns. Each image counts with its best round, and the mean is over images."""
    turns = [[bench.run(system, kind, paths).seconds for system in SYSTEMS] for _ in range(rounds)]
    seconds = dict(zip(SYSTEMS, np.min(turns, 0).mean(1), strict=True))
    ours = seconds["blockalign"]
    tell(what, **{name: f"{ms(took)} ({took / ours:.2f}x)" for name, took in seconds.items()})
    return seconds


def _best_score(bench: Bench, system: str, folder: str) -> Score:
    faces = bench.faces(folder)
    paths, labels = [face.image for face in faces], [face.points for face in faces]
    results = (
        bench.run(system, "pixels", paths, each, shapes=True) for each in SCORED_WITH[system]
    )
    scores = [bench.evaluation(result, labels).score() for result in results]
    best = max(scores, key=lambda score: (score.under_10, -(score.mean_me17 or 1)))
    tell(f"{folder}, {system}", **scored(best))
    return best


def accuracy(bench: Bench) -> None:
    for folder in ("dev/lfpw", "dev/300w-indoor"):
        for system in SYSTEMS:
            _best_score(bench, system, folder)
    aligner = Aligner.load()
    found, false = detection_score(
        bench.data, lambda path: [Rectangle(**dict(face.box)) for face in aligner.align(path)]
    )
    tell("boxes/dev, blockalign", found=f"{found:.1%}", false_an_image=f"{false:.3f}")


def bioid(bench: Bench) -> None:
    seconds = race(
        bench, "BioID, pixels to landmarks", "pixels", [f.image for f in bench.faces("test/bioid")]
    )
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xlim=(0, 1200 * max(seconds.values())), ylim=(3, 4.4))
    for system, name in zip(SYSTEMS, ("blockalign", "dlib", "MediaPipe"), strict=True):
        place = (
            seconds[system] * 1e3,
            100 * (_best_score(bench, system, "test/bioid").mean_me17 or 0),
        )
        axes.plot(*place, "o", markersize=9)
        axes.annotate(name, place, xytext=(8, 5), textcoords="offset points")
    axes.set(
        xlabel="ms an image, one core", ylabel="mean me17, %", title="BioID: lower left is better"
    )
    axes.grid(alpha=0.3)
    (bench.work / "error-against-time.png").write_bytes(png(figure))


def photos(bench: Bench) -> None:
    race(bench, "VGA JPEG, bytes to landmarks", "bytes", inputs.vga(bench))
    race(bench, "12 MP JPEG, bytes to landmarks", "bytes", inputs.phone(bench), rounds=2)
    paths = inputs.groups(bench)
    results: dict[str, Result] = {
        "blockalign": bench.run("blockalign", "pixels", paths),
        "dlib": bench.run("dlib", "pixels", paths),
        "dlib, upsampled once": bench.run("dlib", "pixels", paths, {"upsample": 1}),
        "mediapipe": bench.run("mediapipe", "pixels", paths, {"max_num_faces": 100}),
    }
    for name, (seconds, shapes) in results.items():
        tell(
            f"{len(paths)} group photos, {name}",
            time=ms(seconds.mean()),
            faces=sum(map(len, shapes)),
        )
