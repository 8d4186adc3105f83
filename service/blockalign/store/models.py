"""Named, immutable models. All state is in files, so every process sees the same."""

import logging
import secrets
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from blockalign.alignment.aligner import Aligner
from blockalign.alignment.model_file import read_model
from blockalign.errors import ConflictError, InvalidModelError, InvalidRequestError, NotFoundError
from blockalign.locations import BUNDLED_MODELS, MODEL_FILE, REPORT_FILE, model_folder
from blockalign.schemas import Manifest, ModelInfo, TrainingSettings, parse
from blockalign.store.disk import locked, put_in_place, write_private

_log = logging.getLogger(__name__)
_REMEMBERED = 100


class _Activations(BaseModel):
    version: Literal[1] = 1
    history: list[str] = ["default"]  # the last is active


@lru_cache(16)
def _loaded(file: Path, _stamp: tuple[int, int]) -> Aligner:
    """The stamp tells a model from a deleted one of the same name."""
    return Aligner(read_model(file), file.parent.name)


@lru_cache(4096)
def _manifest(file: Path, _stamp: tuple[int, int]) -> Manifest:
    """Kept apart, so that listing many models does not evict those that are serving."""
    return read_model(file).manifest


class ModelStore:
    """The public methods that the SDK's `Client` also has behave as they do there."""

    def __init__(self, data_dir: Path) -> None:
        self.data_dir = data_dir
        self._folder, self._activations = data_dir / "models", data_dir / "active.json"

    def _history(self) -> list[str]:
        try:
            return _Activations.model_validate_json(self._activations.read_bytes()).history
        except FileNotFoundError:
            return ["default"]

    def _remember(self, history: list[str]) -> None:
        write_private(
            self._activations, _Activations(history=history[-_REMEMBERED:]).model_dump_json()
        )

    def active(self) -> str:
        return self._history()[-1]

    def _stamped(self, name: str) -> tuple[Path, tuple[int, int]]:
        file = model_folder(name, self.data_dir) / MODEL_FILE
        try:
            status = file.stat()
        except FileNotFoundError:
            raise NotFoundError(f"The model {name!r} has just been deleted.") from None
        return file, (status.st_ino, status.st_mtime_ns)

    def aligner(self, name: str | None = None) -> Aligner:
        """The named model, or else the active one."""
        if name is None:
            # The active model may be replaced and deleted between reading its name and its file.
            with suppress(NotFoundError, InvalidModelError):
                return self.aligner(self.active())
            name = self.active()
        return _loaded(*self._stamped(name))

    def model(self, name: str) -> ModelInfo:
        return ModelInfo(
            name=name,
            bundled=name in BUNDLED_MODELS,
            active=name == self.active(),
            manifest=_manifest(*self._stamped(name)),
        )

    def models(self) -> list[ModelInfo]:
        found = []
        for name in (*BUNDLED_MODELS, *sorted(path.name for path in self._folder.glob("[!.]*"))):
            try:
                found.append(self.model(name))
            except (NotFoundError, InvalidModelError) as error:
                _log.warning("A model is left out of the list: %s", error)
        return found

    def model_file(self, name: str) -> bytes:
        return (model_folder(name, self.data_dir) / MODEL_FILE).read_bytes()

    def model_report(self, name: str) -> str:
        report = model_folder(name, self.data_dir) / REPORT_FILE
        if not report.exists():
            raise NotFoundError(f"The model {name!r} was imported, and a report does not travel.")
        return report.read_text("utf-8")

    def free_name(self, name: str | None) -> str:
        """`name` if no model has it; a made-up one if it is None."""
        if name is None:
            return f"model-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(3)}"
        parse(TrainingSettings, {"name": name})
        if name.endswith(".npz"):
            raise InvalidRequestError("name: it would be taken for a file. Leave out the .npz.")
        if name in BUNDLED_MODELS or (self._folder / name).exists():
            raise ConflictError(
                f"A model named {name!r} exists, and models never change. Choose another name."
            )
        return name

    def import_model(self, name: str, file: bytes, report: str | None = None) -> ModelInfo:
        read_model(file)
        draft = self._folder / ".draft"
        with locked(self.data_dir):
            self.free_name(name)
            shutil.rmtree(draft, ignore_errors=True)
            try:
                self._folder.mkdir(mode=0o700, exist_ok=True)  # Reports show faces.
                draft.mkdir()
                (draft / MODEL_FILE).write_bytes(file)
                if report:
                    (draft / REPORT_FILE).write_text(report, "utf-8")
                put_in_place(draft, self._folder / name)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            return self.model(name)

    def activate(self, name: str) -> ModelInfo:
        with locked(self.data_dir):
            if not self.model(name).active:
                self._remember([*self._history(), name])
            return self.model(name)

    def rollback(self) -> ModelInfo:
        with locked(self.data_dir):
            *earlier, active = self._history()
            while earlier and earlier[-1] == active:
                earlier.pop()
            if not earlier:
                raise ConflictError(f"No model was active before {active!r}. Activate one by name.")
            self.aligner(earlier[-1])
            self._remember(earlier)
            return self.model(earlier[-1])

    def delete_model(self, name: str) -> None:
        with locked(self.data_dir):
            folder, history = model_folder(name, self.data_dir), self._history()
            if name in BUNDLED_MODELS:
                raise ConflictError(f"{name!r} is bundled, and cannot be deleted.")
            if name == history[-1]:
                raise ConflictError(f"{name!r} is active. Activate another model first.")
            if name in history:
                self._remember([each for each in history if each != name])
            bin_ = self._folder / ".deleted"
            shutil.rmtree(bin_, ignore_errors=True)
            folder.rename(bin_)
            shutil.rmtree(bin_)
