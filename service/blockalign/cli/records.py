"""Results written as they come: JSON Lines, or CSV with a face a row."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from blockalign.geometry.markup import NAMES

Record = dict[str, Any]

_FACE = ["confidence", "detection_score", "yaw", "pitch", "roll"]
_BOX = ["x", "y", "width", "height"]


def _as_text(value: object) -> object:
    """A spreadsheet would run a file name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def _cells(face: Record) -> Record:
    cells = face | face["pose"] | {f"box_{name}": face["box"][name] for name in _BOX}
    for point in face["landmarks"]:
        cells[f"{point['name']}_x"], cells[f"{point['name']}_y"] = point["x"], point["y"]
    return cells


@contextmanager
def writer(
    out: Path | None, file_format: str | None, leading: list[str]
) -> Iterator[Callable[[Record], None]]:
    """A function that writes one record. In CSV, one without faces still gets a row."""
    as_csv = file_format == "csv" if file_format else out and out.suffix.lower() == ".csv"
    with out.open("w", encoding="utf-8", newline="") if out else nullcontext(sys.stdout) as file:
        columns = [*leading, *_FACE, *(f"box_{name}" for name in _BOX)]
        columns += [f"{name}_{axis}" for name in NAMES for axis in "xy"]
        table = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        if as_csv:
            table.writeheader()

        def write(record: Record) -> None:
            if as_csv:
                own = record | {
                    "image": record.get("file"),
                    "error": record.get("error", {}).get("detail"),
                }
                own = {name: _as_text(own.get(name)) for name in leading}
                table.writerows([own | _cells(face) for face in record.get("faces", [])] or [own])
            else:
                file.write(json.dumps(record, separators=(",", ":")) + "\n")
            file.flush()

        yield write
