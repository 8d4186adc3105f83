"""Time through HTTP, the SDK, the command line and the library."""

import asyncio
import shutil
import subprocess
from pathlib import Path

import httpx
import numpy as np

from benchmarks import inputs
from benchmarks.bench import BLOCKALIGN, CORES, Bench, ms, on_cores, tell, timed
from benchmarks.load import KEY, drive, request, serving
from benchmarks.training import as_folder
from blockalign import Aligner, Client
from blockalign.datasets.dataset import read_dataset


def _p99(latencies: np.ndarray) -> str:
    return ms(np.quantile(latencies, 0.99))


def http(bench: Bench) -> None:
    """The server has one core, and the callers the other."""
    messages, rate = [request(path.read_bytes()) for path in inputs.vga(bench)], 0.0
    for system in ("dlib", "mediapipe", "blockalign"):
        with serving(bench, system, CORES[:1]) as server, on_cores(CORES[1:]):
            asyncio.run(drive(server.port, messages, 1, 4))
            most = len(asyncio.run(drive(server.port, messages, 6, 4))) / 6
            rate = rate or most / 2
            latencies = asyncio.run(drive(server.port, messages, 15, 4, rate))
            figures = {"a_second": f"{most:.0f}", f"p99_at_{rate:.0f}_a_second": _p99(latencies)}
            tell(f"/align on VGA, {system}", **figures, memory=f"{server.megabytes():.0f} MB")
            if system == "blockalign":  # The job that MediaPipe does at this speed.
                alike = [
                    each.replace(b"/align", b"/align?max_faces=1&min_face_size=80", 1)
                    for each in messages
                ]
                most = len(asyncio.run(drive(server.port, alike, 6, 4))) / 6
                tell("The same for one face of 80 px or more", a_second=f"{most:.0f}")


def sdk(bench: Bench) -> None:
    photos = [path.read_bytes() for path in inputs.vga(bench)] * 10
    with serving(bench) as server, Client(server.url, KEY) as client, httpx.Client() as bare:
        url = f"{server.url}/align"
        pairs = [
            (
                timed(lambda p=p: client.align(p)),
                timed(lambda p=p: bare.post(url, content=p).json()),
            )
            for p in photos
        ]
        ours, theirs = np.median(pairs, 0)
        tell("One call", sdk=ms(ours), bare_httpx=ms(theirs), more=f"{ours / theirs - 1:.1%}")
        for name, paths in (("VGA", inputs.vga(bench)), ("12 MP", inputs.phone(bench))):
            calls = {"align": client.align, "crop": client.crop, "overlay": client.overlay}
            times = {n: ms(timed(lambda c=c, p=paths[0]: c(p), 9)) for n, c in calls.items()}
            batch = timed(lambda paths=paths: client.align_batch(paths), 3) / len(paths)
            tell(f"SDK, {name}", **times, batch_an_image=ms(batch))


def while_training(bench: Bench) -> None:
    messages = [request(path.read_bytes()) for path in inputs.vga(bench)]
    with serving(bench) as server, Client(server.url, KEY) as client:
        idle = asyncio.run(drive(server.port, messages, 8, 1))
        upload = timed(lambda: client.train(as_folder(bench, 1)))
        busy = asyncio.run(drive(server.port, messages, 30, 1))
        [job] = client.jobs()
        assert job.status == "running"
        tell(
            "p99 of one caller", idle=_p99(idle), training=_p99(busy), job_at=job.progress.fraction
        )
        [trainer] = [p for p in server.process.children(True) if "jobs.trainer" in str(p.cmdline())]
        cancel = timed(lambda: (client.cancel(job.id), trainer.wait(10)))
        tell("5,000 faces", packed_sent_and_checked=ms(upload), canceled=ms(cancel))


def _command(*arguments: str | Path) -> None:
    subprocess.run([*BLOCKALIGN, *arguments], check=True, stdout=subprocess.DEVNULL)


def start_up(bench: Bench) -> None:
    photo = inputs.vga(bench)[0]
    with serving(bench) as server:
        serve = ms(server.start_up)
    help_, align = timed(lambda: _command("--help"), 5), timed(lambda: _command("align", photo), 5)
    tell("Warm start", help=ms(help_), align=ms(align), serve=serve)


def scaling(bench: Bench) -> None:
    folder, aligner = bench.work / "many", Aligner.load()
    for copy in range(100):
        shutil.copytree(inputs.vga(bench)[0].parent, folder / str(copy), dirs_exist_ok=True)
    paths = sorted(folder.glob("*/*"))
    aligner.align(paths[0])
    for name, work, count in (
        ("library batch", lambda: sum(1 for _ in aligner.align_batch(paths[:3000])), 3000),
        ("CLI folder", lambda: _command("align", folder), len(paths)),
    ):
        seconds = []
        for cores in (CORES[:1], CORES):
            with on_cores(cores):
                seconds.append(timed(work))
        one, two = (f"{count / each:.0f}/s" for each in seconds)
        tell(
            f"{count} VGA photos, {name}",
            one_core=one,
            two=two,
            gain=f"{seconds[0] / seconds[1]:.2f}x",
        )


def chores(bench: Bench) -> None:
    aligner = Aligner.load()
    for name, path in (("VGA", inputs.vga(bench)[0]), ("12 MP", inputs.phone(bench)[0])):
        faces = aligner.align(path)
        calls = {"crop": aligner.crop, "overlay": aligner.overlay}
        times = {n: ms(timed(lambda c=c, p=path, f=faces: c(p, f), 9)) for n, c in calls.items()}
        tell(f"Library, {name}", **times)
    for folder in (bench.data / "landmarks/dev/lfpw", as_folder(bench, 1)):
        reading = timed(lambda folder=folder: read_dataset([folder]))
        evaluating = timed(lambda folder=folder: _command("evaluate", folder))
        tell(folder.name, reading=ms(reading), blockalign_evaluate=ms(evaluating))
