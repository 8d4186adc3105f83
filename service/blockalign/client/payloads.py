"""Images and datasets as they are sent."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from blockalign.errors import InvalidDatasetError, InvalidImageError
from blockalign.inputs import DATASET_SUFFIXES, checked_pixels, read_image_file, walk

Image = str | os.PathLike[str] | bytes | NDArray[Any]
Location = str | os.PathLike[str]


def image_bytes(image: Image) -> bytes:
    """An array travels as PGM or PPM, which needs no encoder and loses nothing."""
    if isinstance(image, np.ndarray):
        pixels = checked_pixels(image)
        kind, (height, width) = 5 if pixels.ndim == 2 else 6, pixels.shape[:2]
        return f"P{kind} {width} {height} 255\n".encode() + pixels.data
    if isinstance(image, str | os.PathLike):
        return read_image_file(Path(image))
    if not isinstance(image, bytes | bytearray):
        raise InvalidImageError(f"Expected a path, bytes or an array, not {type(image)}.")
    return bytes(image)


def dataset_file(dataset: Location | Sequence[Location]) -> IO[bytes]:
    """An archive as it is, or folders packed into a temporary zip."""
    paths = list(map(Path, [dataset] if isinstance(dataset, str | os.PathLike) else dataset))
    if len(paths) == 1 and paths[0].is_file():
        return paths[0].open("rb")
    if others := [path for path in paths if not path.is_dir()]:
        raise InvalidDatasetError(f"{others[0]} is not a folder. Give folders, or one zip or tar.")
    file = TemporaryFile()  # noqa: SIM115
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for number, root in enumerate(paths):
            prefix = f"{number}-{root.resolve().name}" if len(paths) > 1 else ""
            for path in walk(root):
                if path.suffix.lower() in DATASET_SUFFIXES and path.is_file():
                    archive.write(path, Path(prefix, path.relative_to(root)))
    return file
