"""Video files as RGB frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from blockalign.errors import InvalidImageError, InvalidRequestError
from blockalign.imaging.photo import Pixels


class Video:
    """Iterates once over the upright frames, each with its time in seconds."""

    def __init__(self, path: Path) -> None:
        self._capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        self._first = self._capture.read()[1]
        if self._first is None:
            raise InvalidImageError(f"{path} is not a video that FFmpeg can read.")
        self.rate = self._capture.get(cv2.CAP_PROP_FPS) or 25
        self.length = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        frame = self._first
        while frame is not None:
            time = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield time, cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            frame = self._capture.read()[1]
        self._capture.release()


@contextmanager
def recording(path: Path, rate: float) -> Iterator[Callable[[Pixels], None]]:
    """A function that appends a frame to an MPEG-4 file."""
    writer = cv2.VideoWriter()

    def append(rgb: Pixels) -> None:
        codec, size = cv2.VideoWriter.fourcc(*"mp4v"), rgb.shape[1::-1]
        if not (writer.isOpened() or writer.open(str(path.resolve()), codec, rate, size)):
            raise InvalidRequestError(f"Cannot write {path}. Name an .mp4 in a folder that exists.")
        writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    try:
        yield append
    finally:
        writer.release()
