"""Which image of a dataset a label means."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath, PureWindowsPath

from blockalign.datasets.labels import UnusableError
from blockalign.inputs import IMAGE_SUFFIXES

Parts = tuple[str, ...]


def _parts(path: object) -> Parts:
    """A path as it compares on any system: macOS decomposes accents, and Windows ignores case."""
    text = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    return PurePosixPath(os.path.normpath(text)).parts


class Images:
    """Only ever returns one of the files that it was given, whatever path a label names."""

    def __init__(self, files: list[Path]) -> None:
        self._folders: set[Parts] = set()
        # Keyed by the last one, the last two and all parts of a path, with and without suffix.
        self._index: dict[Parts, list[Path]] = defaultdict(list)
        for file in files:
            if file.suffix.lower() in IMAGE_SUFFIXES:
                *folder, name = _parts(file)
                self._folders |= {tuple(folder), tuple(folder[-1:])}
                for ending in (name, name.rpartition(".")[0]):
                    for key in {(*folder, ending), (*folder[-1:], ending), (ending,)}:
                        self._index[key].append(file)

    def find(self, annotation: Path, name: str | None) -> Path:
        """The image that `annotation` names, or else the one that is named like it."""
        if name is None:
            # Several faces of photo.jpg may be photo_1.pts and photo_2.pts.
            names = [annotation.stem, re.sub(r"[_-][0-9]{1,2}$", "", annotation.stem)]
        else:
            # A leading quote is how a spreadsheet is told that a cell is text.
            names = [name, name.removeprefix("'")]
        for each in names:
            if found := self._candidates(annotation, each, beside=name is None):
                return self._closest(found, annotation.parent / each.replace("\\", "/"))
        raise UnusableError(f"no image {names[0][:200]!r} is in the dataset")

    def _candidates(self, annotation: Path, name: str, beside: bool) -> list[Path]:
        whole, own = _parts(annotation.parent / name.replace("\\", "/")), _parts(name)
        if whole in self._index:
            return self._index[whole]
        # Where the place that it should be in is known, a namesake elsewhere is another photo.
        home, namesakes = _parts(annotation.parent), self._index.get(own[-1:], [])
        if len(own) == 1 and home in self._folders:
            return [] if beside else [f for f in namesakes if _parts(f)[: len(home)] == home]
        if whole[-2:] in self._index or (len(own) > 1 and own[-2:-1] in self._folders):
            return self._index.get(whole[-2:], [])
        if len(own) > 1 and not PureWindowsPath(name).anchor:
            return self._index.get((*home, own[-1]), [])
        return namesakes

    @staticmethod
    def _closest(found: list[Path], meant: Path) -> Path:
        if len(found) == 1:
            return found[0]
        if meant in found:
            return meant
        wanted = set(_parts(meant))
        shared = [len(wanted.intersection(_parts(file))) for file in found]
        best = max(shared)
        if shared.count(best) > 1:
            raise UnusableError(f"{shared.count(best)} images could be {meant.name!r}")
        return found[shared.index(best)]
