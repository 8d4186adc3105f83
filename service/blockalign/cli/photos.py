"""What `blockalign align` does with each photo."""

import glob
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from blockalign.alignment.pipeline import Stopwatch
from blockalign.cli import common
from blockalign.cli.records import Layout
from blockalign.imaging.photo import Photo, encode
from blockalign.inputs import IMAGE_SUFFIXES, walk
from blockalign.schemas import Alignment, AlignOptions, BatchItem, CropOptions

aligner_of = cache(common.aligner)


def find_photos(pattern: str) -> list[Path]:
    """A name that matches nothing is kept, so that it gets its error among the results."""
    if Path(pattern).is_file():
        return [Path(pattern)]
    matches = [pattern] if Path(pattern).is_dir() else glob.glob(pattern, recursive=True)  # noqa: PTH207
    files = (
        f for path in sorted(map(Path, matches)) for f in (walk(path) if path.is_dir() else [path])
    )
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES] or [Path(pattern)]


def _save(path: Path, picture: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(picture)


@dataclass(frozen=True)
class PhotoTask:
    """Small enough to send to another process."""

    model: str
    data_dir: Path
    options: AlignOptions
    layout: Layout
    root: str  # the folder that holds all the photos
    overlays: Path | None
    crops: Path | None
    framing: CropOptions

    def _align(self, path: Path) -> Alignment:
        aligner, photo = aligner_of(self.model, self.data_dir), Photo(path)
        result = aligner.report(photo, self.options, Stopwatch())
        # Folders and suffixes are kept, so that no two photos get the same name.
        name = os.path.relpath(path, self.root) if self.overlays or self.crops else ""
        if self.overlays:
            picture = aligner.overlay(photo, result.faces)
            _save(self.overlays / f"{name}.overlay.jpg", encode(picture, "JPEG"))
        if self.crops:
            for index, crop in enumerate(aligner.crop(photo, result.faces, **dict(self.framing))):
                _save(self.crops / f"{name}.face{index}.png", encode(crop.image, "PNG"))
        return result

    def __call__(self, path: Path) -> tuple[str, str | None]:
        """The photo's lines of output, and its error message if it has one."""
        item = BatchItem.attempt(str(path), lambda: self._align(path))
        found = item.result.model_dump() if item.result else item.model_dump(include={"error"})
        message = f"{item.name}: {item.error.detail}" if item.error else None
        return self.layout.lines({"file": item.name} | found), message
