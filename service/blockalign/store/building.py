"""Training against a store: what the command line and the worker both do."""

from dataclasses import replace

from blockalign.alignment.model_file import model_bytes
from blockalign.datasets.dataset import Dataset
from blockalign.schemas import TrainingSettings
from blockalign.store.models import ModelStore
from blockalign.training.progress import Listener
from blockalign.training.report import render_report
from blockalign.training.run import run_training


def build_model(
    store: ModelStore,
    dataset: Dataset,
    name: str,
    settings: TrainingSettings,
    listener: Listener,
    job: str | None = None,
) -> tuple[bytes, str]:
    """A model's file and its report, ready for `import_model`."""
    model, findings = run_training(dataset, settings, store.aligner(settings.base), listener)
    manifest = model.manifest.model_copy(update={"job": job})
    report = render_report(name, manifest, findings, dataset.summary())
    return model_bytes(replace(model, manifest=manifest)), report
