"""A data folder of format 1. Never regenerate it: every later release must open it as it is."""

import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from tests.support.faces import SAMPLE
from tests.support.processes import Server

HERE = Path(__file__).parent


def test_it_opens_whole_and_its_waiting_job_runs(tmp_path):
    expected = json.loads((HERE / "version1.json").read_text())
    with Server(shutil.copytree(HERE / "version1", tmp_path / "data")) as server:
        result = server.client.align(SAMPLE, box=(178, 62, 91, 115))
        assert result.model == "small"
        assert_allclose(result.faces[0].points, expected["points"], atol=0.05)
        assert result.faces[0].confidence == pytest.approx(expected["confidence"], abs=0.01)

        jobs = {job.model: job for job in server.client.jobs()}
        assert (jobs["done"].status, jobs["dropped"].status) == ("succeeded", "canceled")
        assert jobs["done"].validation.faces == 1
        assert server.client.wait(jobs["waiting"], timeout=120).baseline_model == "small"
        assert server.client.rollback().name == "default"
