"""Face alignment by blockwise linear regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blockalign.alignment.aligner import Aligner
    from blockalign.client.asynchronous import AsyncClient
    from blockalign.client.blocking import Client
    from blockalign.errors import BlockalignError
    from blockalign.schemas import Alignment, Face
    from blockalign.store.building import train
    from blockalign.tracking.tracker import AsyncTracker, Tracker

__all__ = [
    "Aligner",
    "Alignment",
    "AsyncClient",
    "AsyncTracker",
    "BlockalignError",
    "Client",
    "Face",
    "Tracker",
    "train",
]

# Imported on first use, so that the SDK and `--help` do not pay for the engine.
_HOMES = {
    "Aligner": "alignment.aligner",
    "Alignment": "schemas",
    "AsyncClient": "client.asynchronous",
    "AsyncTracker": "tracking.tracker",
    "BlockalignError": "errors",
    "Client": "client.blocking",
    "Face": "schemas",
    "Tracker": "tracking.tracker",
    "train": "store.building",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'blockalign' has no attribute {name!r}")
    return getattr(import_module(f"blockalign.{_HOMES[name]}"), name)
