"""Aligning photos and videos, without a server."""

import glob
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from blockalign.cli import common
from blockalign.cli.common import EXISTING, FILE, FOLDER

_format_option = click.option(
    "--format",
    "file_format",
    type=click.Choice(["json", "jsonl", "csv"], case_sensitive=False),
    help="JSON is one object a line. By default, --out's suffix decides.",
)
_out_option = click.option("--out", type=FILE, help="Write here, not to standard output.")
_size_option = click.option("--min-face-size", type=float, help="In pixels.")


def _photos(patterns: tuple[str, ...]) -> list[Path]:
    """A name that matches nothing is kept, so that it gets its error among the results."""
    from blockalign.inputs import IMAGE_SUFFIXES, walk

    found: list[Path] = []
    for pattern in patterns:
        if Path(pattern).is_file():
            found.append(Path(pattern))
            continue
        matches = [pattern] if Path(pattern).is_dir() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        files = [
            f
            for path in sorted(map(Path, matches))
            for f in (walk(path) if path.is_dir() else [path])
        ]
        found += [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES] or [
            Path(pattern)
        ]
    return list(dict.fromkeys(found))


def _save(path: Path, picture: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(picture)


@click.command()
@click.argument("images", nargs=-1, required=True)
@common.model_option
@_format_option
@_out_option
@click.option("--overlays", type=FOLDER, help="Save each photo with its landmarks here.")
@click.option("--crops", type=FOLDER, help="Save each face, aligned, here.")
@click.option("--crop-size", type=int, help="In pixels.  [default: 112]")
@click.option("--crop-margin", type=float, help="On each side, as a share of ArcFace's framing.")
@click.option("--max-faces", type=int, help="Keep only the largest faces.")
@_size_option
@click.option("--box", metavar="X,Y,WIDTH,HEIGHT", help="Fit this box, and skip detection.")
@common.data_dir_option
def align(
    images: tuple[str, ...],
    model: str | None,
    file_format: str | None,
    out: Path | None,
    overlays: Path | None,
    crops: Path | None,
    crop_size: int | None,
    crop_margin: float | None,
    data_dir: Path | None,
    **flags: Any,
) -> None:
    """Align photos, folders and globs on all cores. The status is 1 if any photo failed."""
    from tqdm import tqdm

    from blockalign.alignment.pipeline import Stopwatch
    from blockalign.cli.records import writer
    from blockalign.imaging.photo import Photo, encode
    from blockalign.parallel import in_parallel
    from blockalign.schemas import Alignment, AlignOptions, BatchItem, CropOptions, parse

    options = parse(AlignOptions, flags)
    framing = parse(CropOptions, {"size": crop_size, "margin": crop_margin})
    aligner, paths = common.aligner(model, data_dir), _photos(images)
    common.check_output(out, paths)
    root = os.path.commonpath({os.path.abspath(path.parent) for path in paths})  # noqa: PTH100

    def process(path: Path) -> Alignment:
        photo = Photo(path)
        result = aligner.report(photo, options, Stopwatch())
        # Folders and suffixes are kept, so that no two photos get the same name.
        name = os.path.relpath(path, root) if overlays or crops else ""
        if overlays:
            picture = aligner.overlay(photo, result.faces)
            _save(overlays / f"{name}.overlay.jpg", encode(picture, "JPEG"))
        if crops:
            for index, crop in enumerate(aligner.crop(photo, result.faces, **dict(framing))):
                _save(crops / f"{name}.face{index}.png", encode(crop.image, "PNG"))
        return result

    failed = False
    items = in_parallel(lambda path: BatchItem.attempt(str(path), lambda: process(path)), paths)
    with writer(out, file_format, ["image", "error"]) as write:
        for item in tqdm(items, total=len(paths), unit="photo", delay=0.5, disable=None):
            if item.error:
                failed = True
                click.echo(f"{item.name}: {item.error.detail}", err=True)
                write({"file": item.name, "error": item.error.model_dump()})
            elif item.result:
                write({"file": item.name} | item.result.model_dump())
    click.get_current_context().exit(failed)


@click.command()
@click.argument("video", type=EXISTING)
@common.model_option
@_format_option
@_out_option
@click.option("--overlay", type=FILE, help="Save the video with its landmarks as this .mp4.")
@_size_option
@common.data_dir_option
def track(
    video: Path,
    model: str | None,
    file_format: str | None,
    out: Path | None,
    overlay: Path | None,
    min_face_size: float | None,
    data_dir: Path | None,
) -> None:
    """Follow the faces of a video, with steady landmarks and an id for each."""
    from tqdm import tqdm

    from blockalign.cli.records import writer
    from blockalign.imaging.video import Video, recording
    from blockalign.tracking.tracker import Tracker

    for output in (out, overlay):
        common.check_output(output, [video])
    aligner, frames = common.aligner(model, data_dir), Video(video)
    tracker = Tracker(aligner.align, min_face_size=min_face_size)
    bar = tqdm(frames, total=frames.length or None, unit="frame", delay=0.5, disable=None)
    with (
        writer(out, file_format, ["frame", "time", "id"]) as write,
        recording(overlay, frames.rate) if overlay else nullcontext() as record,
    ):
        for number, (time, frame) in enumerate(bar):
            faces = tracker.update(frame)
            write(
                {"frame": number, "time": round(time, 3), "faces": [f.model_dump() for f in faces]}
            )
            if record:
                record(aligner.overlay(frame, faces))
