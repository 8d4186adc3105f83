import os

import pytest
from hypothesis import HealthCheck, settings

from blockalign import Aligner
from tests.support import faces
from tests.support.processes import Server

_SHARED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=40, **_SHARED)
settings.register_profile("fuzz", max_examples=5000, **_SHARED)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Tests must neither read nor touch the user's settings and models."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("BLOCKALIGN_")]:
            patch.delenv(name)
        patch.setenv("BLOCKALIGN_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def aligner():
    return Aligner.load()


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return faces.write_dataset(tmp_path_factory.mktemp("dataset") / "faces", faces.stretched(60))


@pytest.fixture(scope="session")
def archive(dataset):
    return faces.zipped(dataset)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared: a test that activates a model goes back afterwards."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
