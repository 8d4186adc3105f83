"""The job queue, as the API and the workers see it."""

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from dbos import (
    DBOS,
    DBOSClient,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    WorkflowSerializationFormat,
    WorkflowStatus,
)
from sqlalchemy.exc import OperationalError

from blockalign.errors import ConflictError, InvalidModelError, NotFoundError, OverloadedError
from blockalign.jobs.spec import Outcome, Spec, uploads
from blockalign.schemas import Job
from blockalign.settings import Settings
from blockalign.store.disk import locked
from blockalign.store.models import ModelStore

_log = logging.getLogger(__name__)

APPLICATION, QUEUE, WORKFLOW = "blockalign", "training", "train"
# Pinned: by default DBOS hashes the code, and an upgrade would strand queued jobs.
VERSION = "1"
MOST_ATTEMPTS = 3
UNFINISHED = ["ENQUEUED", "PENDING"]
_STATUS = {"ENQUEUED": "queued", "PENDING": "running", "CANCELLED": "canceled"}
_WORKER_DIED = (
    f"Its worker died {MOST_ATTEMPTS} times while running it, most likely for lack of memory. "
    "Give the worker more, or train on fewer faces."
)
# An upload that is still arriving, or being checked, has touched its folder since.
_ABANDONED_SECONDS = 3600


def database_url(settings: Settings) -> str:
    if settings.database_url:
        return settings.database_url.get_secret_value()
    return f"sqlite:///{settings.data_dir / 'jobs.sqlite'}"


def spec_of(status: WorkflowStatus) -> Spec:
    assert status.input
    return Spec.model_validate(status.input["args"][0])


def _job(status: WorkflowStatus) -> Job:
    spec, state = spec_of(status), _STATUS.get(status.status)
    outcome = Outcome.model_validate(status.output or {})
    progress = (status.attributes or {}).get("progress") or {"stage": "starting", "fraction": 0}
    if status.status == "MAX_RECOVERY_ATTEMPTS_EXCEEDED":
        outcome.error = _WORKER_DIED
    elif status.status == "ERROR":
        outcome.error = f"The worker failed: {status.error}"
    state = state or ("failed" if outcome.error else "succeeded")
    if state == "queued":
        progress = {"stage": "waiting for a worker", "fraction": 0}
    elif outcome.validation:
        progress = {"stage": "done", "fraction": 1, "error": outcome.validation.mean_me17}
    values: dict[str, Any] = dict(outcome) | {
        "id": spec.id,
        "status": state,
        "progress": progress,
        "model": spec.model,
        "created": datetime.fromtimestamp((status.created_at or 0) / 1000, UTC),
        "settings": spec.settings,
        "dataset": outcome.dataset or spec.dataset,
    }
    return Job.model_validate(values)


class JobQueue:
    def __init__(self, settings: Settings) -> None:
        self.store, self._data_dir = ModelStore(settings.data_dir), settings.data_dir
        with locked(settings.data_dir):
            uploads(settings.data_dir).mkdir(mode=0o700, exist_ok=True)
            DBOS.migrate(database_url(settings))
        self.database = DBOSClient(
            system_database_url=database_url(settings),
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def close(self) -> None:
        self.database.destroy()

    def statuses(self, **filters: Any) -> list[WorkflowStatus]:
        with _reaching_database():
            return self.database.list_workflows(name=WORKFLOW, **filters)

    def status(self, job_id: str) -> WorkflowStatus | None:
        # PostgreSQL cannot even compare text with a NUL in it.
        found = self.statuses(workflow_ids=[job_id]) if job_id.isalnum() else []
        return found[0] if found else None

    def job(self, job_id: str) -> Job:
        if not (status := self.status(job_id)):
            raise NotFoundError(f"There is no job {job_id!r}. GET /train lists them.")
        return _job(status)

    def jobs(self, limit: int, offset: int) -> list[Job]:
        """Newest first."""
        return list(map(_job, self.statuses(limit=limit, offset=offset, sort_desc=True)))

    def unfinished(self) -> list[Spec]:
        return list(map(spec_of, self.statuses(status=UNFINISHED)))

    def check_unclaimed(self, name: str | None) -> None:
        """Taking or deleting this model would fail a job at its very end."""
        for spec in self.unfinished() if name else ():
            if name in (spec.model, spec.settings.base):
                raise ConflictError(
                    f"Job {spec.id} is already making or adapting a model {name!r}. "
                    "Choose another name, or wait for the job."
                )

    def enqueue(self, spec: Spec) -> Job:
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "queue_name": QUEUE,
            "workflow_id": spec.id,
            "app_version": VERSION,
            "serialization_type": WorkflowSerializationFormat.PORTABLE,
        }
        with _reaching_database():
            self.database.enqueue(options, spec.model_dump(mode="json"))
        return self.job(spec.id)

    def annotate(self, job_id: str, **attributes: Any) -> None:
        with _reaching_database():
            self.database.update_workflow_attributes(job_id, attributes)

    def cancel(self, job_id: str) -> Job:
        # Workers publish under this lock, so a canceled job never leaves a model.
        with locked(self._data_dir):
            job = self.job(job_id)
            if job.status != "canceled":
                if job.finished or self.has_published(job.id, job.model):
                    raise ConflictError(f"Job {job_id} has already ended.")
                with _reaching_database():
                    self.database.cancel_workflow(job_id)
        self.sweep()
        return self.job(job_id)

    def sweep(self) -> None:
        """Deletes the uploads of jobs that have ended, and those that never became a job."""
        for folder in uploads(self._data_dir).iterdir():
            status = self.status(folder.name.partition("-")[0])
            with suppress(FileNotFoundError):
                if status and spec_of(status).folder == folder.name:
                    over = status.status not in UNFINISHED
                else:
                    touched = max(path.stat().st_mtime for path in (folder, *folder.glob("*")))
                    over = time.time() - touched > _ABANDONED_SECONDS
                if over:
                    shutil.rmtree(folder, ignore_errors=True)

    def has_published(self, job_id: str, model: str) -> bool:
        try:
            return self.store.model(model).manifest.job == job_id
        except (NotFoundError, InvalidModelError):
            return False


@contextmanager
def _reaching_database() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        _log.warning("The job database failed: %s", error.orig)
        raise OverloadedError("The job database is down or full. Try again shortly.") from None
