"""A folder of photos and annotation files, read as labelled faces."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from blockalign.datasets import coco, imglab, pts, table
from blockalign.datasets.archive import unpack
from blockalign.datasets.checks import landmarks_on
from blockalign.datasets.files import Images
from blockalign.datasets.labels import Found, Label, UnusableError
from blockalign.errors import BlockalignError, InvalidDatasetError, TooLargeError
from blockalign.geometry.similarity import Points, radius
from blockalign.imaging.photo import Photo
from blockalign.inputs import DATASET_SUFFIXES, walk
from blockalign.parallel import in_parallel
from blockalign.schemas import DatasetSummary, Skipped

MAX_FACES, MAX_FACES_PER_IMAGE = 200_000, 2_000
MAX_ANNOTATION_BYTES = 128 * 2**20
_LISTED = 1000
_READERS: dict[str, Callable[[bytes], Iterator[Found]]] = {
    ".pts": pts.read,
    ".csv": table.read,
    ".tsv": table.read,
    ".xml": imglab.read,
    ".json": coco.read,
}
_EXPECTED = (
    "Expected photos with .pts files, imglab XML, COCO keypoints, MUCT's CSV, or a CSV with the "
    "columns image, right_pupil_x, right_pupil_y and so on."
)


@dataclass(frozen=True)
class LabelledFace:
    image: Path
    points: Points  # the 17 landmarks on the upright photo; NaN where hidden
    person: str | None = None
    file: str = ""  # the annotation file, within its dataset
    line: int | None = None


@dataclass
class Dataset:
    faces: list[LabelledFace] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    suffixes: Counter[str] = field(default_factory=Counter)  # of all files seen

    def summary(self) -> DatasetSummary:
        return DatasetSummary(
            formats=sorted({face.file.rpartition(".")[2].lower() for face in self.faces}),
            faces=len(self.faces),
            skipped_count=len(self.skipped),
            skipped=self.skipped[:_LISTED],
        )

    def skip(self, file: str, line: int | None, reason: object) -> None:
        self.skipped.append(Skipped(file=file, line=line, reason=str(reason)))

    def require(self, count: int) -> None:
        """Refuses a dataset with fewer usable faces, saying what it holds."""
        if len(self.faces) >= count:
            return
        files = ", ".join(
            f"{n} {suffix or 'unnamed'}" for suffix, n in self.suffixes.most_common(6)
        )
        reasons = "".join(f" {skipped}." for skipped in self.skipped[:3])
        raise InvalidDatasetError(
            f"Found {len(self.faces)} usable faces, and at least {count} are needed. "
            f"Files: {files or 'none'}. Skipped: {len(self.skipped)}.{reasons}"
            + ("" if self.faces else f" {_EXPECTED}")
        )


def _labels(file: Path) -> Iterator[Found]:
    try:
        if file.stat().st_size > MAX_ANNOTATION_BYTES:
            raise UnusableError(f"it is over {MAX_ANNOTATION_BYTES:,} bytes; split it")
        yield from _READERS[file.suffix.lower()](file.read_bytes())
    except OSError as error:
        yield UnusableError(f"it cannot be read ({error.strerror})")
    except UnusableError as error:
        yield error


def _check_new(face: LabelledFace, others: list[LabelledFace]) -> None:
    """Datasets often ship the same labels in two formats."""
    if len(others) >= MAX_FACES_PER_IMAGE:
        raise UnusableError(f"its image already has {MAX_FACES_PER_IMAGE:,} faces")
    if others:
        apart = np.nanmean(abs(np.array([other.points for other in others]) - face.points), 1)
        if apart.min() < 0.3 * radius(face.points):
            raise UnusableError(f"{others[apart.argmin()].file} already labels this face")


def _read(path: Path, dataset: Dataset, by_image: dict[Path, list[LabelledFace]]) -> None:
    root = path if path.is_dir() else path.parent
    files = walk(root)
    images, photo = Images(files), lru_cache(1)(Photo)
    dataset.suffixes.update(file.suffix.lower() for file in files)
    for file in files if path.is_dir() else [path]:
        if file.suffix.lower() not in _READERS:
            continue
        name = str(file.relative_to(root)).encode(errors="replace").decode()
        for label in _labels(file):
            if len(dataset.faces) + len(dataset.skipped) >= MAX_FACES:
                raise TooLargeError(f"The dataset has over {MAX_FACES:,} faces. Use a sample.")
            try:
                if isinstance(label, UnusableError):
                    raise label
                image = images.find(file, label.image)
                points = landmarks_on(label, photo(image))
                face = LabelledFace(image, points, label.person, name, label.line)
                _check_new(face, by_image[image])
            except (UnusableError, BlockalignError) as error:
                # JSON has no lines to point to.
                on = isinstance(label, Label) and not label.line and label.image
                dataset.skip(name, label.line, f"on {on}, {error}" if on else error)
            else:
                by_image[image].append(face)
                dataset.faces.append(face)


def read_dataset(paths: Iterable[Path]) -> Dataset:
    """Each path is a folder, or one annotation file with its images in or below its folder."""
    dataset = Dataset()
    by_image: dict[Path, list[LabelledFace]] = defaultdict(list)
    for path in paths:
        _read(path.absolute(), dataset, by_image)
    return dataset


def drop_damaged(dataset: Dataset, progress: Callable[[float], object]) -> None:
    """Reading decodes only headers. This decodes each photo, and skips the faces of bad ones."""

    def fault(image: Path) -> BlockalignError | None:
        try:
            Photo(image).gray(reduction=8)
        except BlockalignError as error:
            return error
        return None

    faults = dict.fromkeys(face.image for face in dataset.faces)
    images = list(faults)
    for done, found in enumerate(in_parallel(fault, images)):
        faults[images[done]] = found
        progress((done + 1) / len(images))
    for face in dataset.faces:
        if faults[face.image]:
            dataset.skip(face.file, face.line, faults[face.image])
    dataset.faces = [face for face in dataset.faces if not faults[face.image]]


@contextmanager
def open_dataset(paths: Sequence[Path]) -> Iterator[Dataset]:
    """`read_dataset` that takes archives too, unpacked for as long as the context lasts."""
    with TemporaryDirectory(prefix="blockalign-") as scratch:
        readable = list(paths)
        for index, path in enumerate(paths):
            if not path.exists():
                raise InvalidDatasetError(f"There is no folder or file {path}.")
            if path.is_file() and path.suffix.lower() not in DATASET_SUFFIXES:
                readable[index] = Path(scratch, str(index))
                unpack(path, readable[index], shutil.disk_usage(scratch).free)
        yield read_dataset(readable)
