"""Rebuilds a bundled landmark model: python -m recipes.landmarks DATA default, or ... muct."""

from dataclasses import replace
from pathlib import Path

import click

from blockalign.alignment.model_file import model_bytes
from blockalign.datasets.dataset import read_dataset
from blockalign.locations import BUNDLED, MODEL_FILE, REPORT_FILE
from blockalign.schemas import TrainingSettings
from blockalign.training.report import render_report
from blockalign.training.run import run_training

MODELS = {
    "default": {
        "folders": ["afw", "helen", "lfpw", "muct"],
        "data": "MUCT, and AFW, HELEN and LFPW with iBUG's labels",
        "terms": "Research only: iBUG's labels exclude training commercial algorithms.",
    },
    "muct": {
        "folders": ["muct"],
        "data": "MUCT",
        "terms": "MUCT's author allows commercial use. The detector is research only: pass a box.",
    },
}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("name", type=click.Choice(MODELS))
def main(data: Path, name: str) -> None:
    """Train a bundled model, with the settings that /train has by default."""
    recipe = MODELS[name]
    dataset = read_dataset(data / "landmarks/train" / folder for folder in recipe["folders"])
    model, findings = run_training(dataset, TrainingSettings(name=name), None, lambda _: None)
    manifest = model.manifest.model_copy(update={key: recipe[key] for key in ("data", "terms")})
    folder = BUNDLED / name
    folder.mkdir(exist_ok=True)
    (folder / MODEL_FILE).write_bytes(model_bytes(replace(model, manifest=manifest)))
    (folder / REPORT_FILE).write_text(render_report(name, manifest, findings, None), "utf-8")
    click.echo(manifest.validation)


if __name__ == "__main__":
    main()
