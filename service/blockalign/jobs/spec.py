"""What is stored of a job. These are part of the data folder's format."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from blockalign.schemas import DatasetSummary, Score, TrainingSettings

ARCHIVE = "dataset"
# What a worker and its trainer leave for each other.
SPEC, PROGRESS, OUTCOME = "spec.json", "progress.json", "outcome.json"


def uploads(data_dir: Path) -> Path:
    """Holds one folder for each unfinished job."""
    return data_dir / "uploads"


class Spec(BaseModel):
    version: Literal[1] = 1
    id: str
    folder: str
    model: str
    settings: TrainingSettings
    dataset: DatasetSummary
    digest: str  # of the archive, to tell a repeated request from a reused idempotency key


class Outcome(BaseModel):
    error: str | None = None
    dataset: DatasetSummary | None = None
    validation: Score | None = None
    baseline: Score | None = None
    baseline_model: str | None = None
