"""Rebuilds the detector: python -m recipes.detector DATA proposer, and then ... refiner."""

from pathlib import Path

import click
import cv2
import torch

from blockalign.alignment.detector import CROP
from recipes.detector.networks import Proposer, Refiner, export, train
from recipes.detector.photos import boxed_photos, landmarked_photos
from recipes.detector.proposer import ProposerTask
from recipes.detector.refiner import RefinerTask


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("part", type=click.Choice(["proposer", "refiner"]))
@click.option("--steps", default=100_000, show_default=True)
@click.option("--out", type=Path, default="model_store/detector", show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(data: Path, part: str, steps: int, out: Path, seed: int) -> None:
    """Train one of the detector's networks. The refiner learns from the proposer's mistakes."""
    torch.manual_seed(seed)
    # The networks are too small to gain from a second thread.
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    out.mkdir(parents=True, exist_ok=True)
    boxed, landmarked = boxed_photos(data), landmarked_photos(data)
    if part == "proposer":
        proposer = Proposer()
        train(proposer, ProposerTask(boxed, landmarked, seed).loss, steps)
        export(
            proposer, torch.zeros(1, 1, 64, 64, dtype=torch.uint8), [2, 3], out / "proposer.onnx"
        )
    else:
        refiner = Refiner()
        train(refiner, RefinerTask(boxed, landmarked, out / "proposer.onnx", seed).loss, steps)
        export(refiner, torch.zeros(1, 1, CROP, CROP), [0], out / "refiner.onnx")


main()
