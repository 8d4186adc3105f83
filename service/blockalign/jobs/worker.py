"""A worker: runs one job at a time, and takes over from workers that have fallen silent."""

import logging
import os
import shutil
import signal
import socket
import threading
import time
from contextlib import suppress
from itertools import count
from typing import Any, NoReturn

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowSerializationFormat
from filelock import BaseFileLock, FileLock, Timeout

from blockalign.errors import OverloadedError
from blockalign.jobs import queue as jobs
from blockalign.jobs.attempt import Attempt, NotOursError
from blockalign.jobs.processes import when_orphaned
from blockalign.jobs.spec import Outcome, Spec, uploads
from blockalign.logs import configure_logging
from blockalign.settings import Settings

_log = logging.getLogger("blockalign.jobs.worker")
_PATROL_SECONDS = 1


def _claim_name(settings: Settings) -> tuple[str, BaseFileLock]:
    """A name that no live worker has. A restarted worker gets it again, and with it its job."""
    (settings.data_dir / "workers").mkdir(exist_ok=True)
    for number in count():
        name = f"{socket.gethostname()}-{number}"
        lock = FileLock(settings.data_dir / "workers" / name, blocking=False)
        with suppress(Timeout):
            lock.acquire()
            break
    return name, lock


def _register(queue: jobs.JobQueue, settings: Settings, name: str) -> None:
    @DBOS.step(name="attempt")
    def attempt(stored: dict[str, Any]) -> dict[str, Any]:
        spec = Spec.model_validate(stored)
        _log.info("A job starts", extra={"job": spec.id})
        try:
            outcome = Attempt(spec, queue, settings, name).run()
        except NotOursError:
            # DBOS records nothing for a job that is canceled or has another owner.
            outcome = Outcome(error="The job was taken from its worker.")
        _log.info("A job ends", extra={"job": spec.id, "error": outcome.error})
        return outcome.model_dump(mode="json")

    @DBOS.step(name="delete_upload")
    def delete_upload(folder: str) -> None:
        shutil.rmtree(uploads(settings.data_dir) / folder, ignore_errors=True)

    @DBOS.workflow(
        name=jobs.WORKFLOW,
        max_recovery_attempts=jobs.MOST_ATTEMPTS - 1,
        serialization_type=WorkflowSerializationFormat.PORTABLE,
    )
    def train(stored: dict[str, Any]) -> dict[str, Any]:
        outcome = attempt(stored)
        delete_upload(stored["folder"])
        return outcome


class _Patrol:
    """DBOS does not notice a dead worker. Beats are timed by our clock; others' may be off."""

    def __init__(self, queue: jobs.JobQueue, name: str, timeout: float) -> None:
        self._queue, self._name, self._timeout = queue, name, timeout
        self._since: dict[tuple[str, str | None, object], float] = {}

    def __call__(self) -> None:
        seen, self._since, now = self._since, {}, time.monotonic()
        for status in self._queue.statuses(status="PENDING", load_input=False):
            worker = status.executor_id
            key = status.workflow_id, worker, (status.attributes or {}).get("beat")
            self._since[key] = seen.get(key, now)
            if worker and worker != self._name and now - self._since[key] > self._timeout:
                _log.warning("Taking over from a silent worker", extra={"worker": worker})
                DBOS.recover_workflows([worker])
        self._queue.sweep()


def run_worker(settings: Settings, supervised: bool = False) -> NoReturn:
    configure_logging()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    if supervised:
        when_orphaned(stopping.set)

    queue = jobs.JobQueue(settings)
    name, _held_for_life = _claim_name(settings)
    DBOS(
        config={
            "name": jobs.APPLICATION,
            "system_database_url": jobs.database_url(settings),
            "application_version": jobs.VERSION,
            "executor_id": name,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )
    _register(queue, settings, name)
    DBOS.launch()
    DBOS.register_queue(jobs.QUEUE, worker_concurrency=1, polling_interval_sec=0.5)
    _log.info("The worker is ready", extra={"worker": name})

    patrol = _Patrol(queue, name, settings.worker_timeout)
    while not stopping.wait(_PATROL_SECONDS):
        with suppress(OverloadedError):
            patrol()

    DBOS.destroy()
    # Handed back, a job runs again at once, and a clean stop does not count as a death.
    with suppress(OverloadedError):
        for status in queue.statuses(status="PENDING", executor_id=name):
            queue.database.resume_workflow(status.workflow_id, queue_name=jobs.QUEUE)
    os._exit(0)  # The job's thread is not waited for, and its trainer ends with this process.


if __name__ == "__main__":
    run_worker(Settings(), supervised=True)
