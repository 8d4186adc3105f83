import errno
import stat

import pytest

from blockalign.errors import (
    ConflictError,
    InvalidModelError,
    InvalidRequestError,
    NotFoundError,
    StorageFullError,
)
from blockalign.settings import Settings
from blockalign.store.key import api_key
from blockalign.store.models import ModelStore


@pytest.fixture
def store(tmp_path):
    store = ModelStore(tmp_path / "data")
    for name in ("one", "two"):
        store.import_model(name, store.model_file("muct"))
    return store


def names(store):
    return [info.name for info in store.models()]


def test_activation_is_shared_and_can_be_undone_step_by_step(store):
    other = ModelStore(store.data_dir)
    for name in ("one", "two", "two"):
        store.activate(name)
    assert other.aligner().name == "two"
    assert [other.rollback().name, other.rollback().name] == ["one", "default"]
    with pytest.raises(ConflictError):
        other.rollback()


def test_going_back_skips_a_deleted_model(store):
    for name in ("one", "two"):
        store.activate(name)
    store.delete_model("one")
    assert store.rollback().name == "default"


@pytest.mark.parametrize("name", ["one", "muct"])
def test_active_and_bundled_models_are_neither_deleted_nor_replaced(store, name):
    store.activate("one")
    with pytest.raises(ConflictError):
        store.delete_model(name)
    with pytest.raises(ConflictError):
        store.import_model(name, store.model_file("default"))


def test_a_reused_name_serves_the_new_model(store):
    assert store.aligner("one").model.manifest.data == "MUCT"
    store.delete_model("one")
    store.import_model("one", store.model_file("default"))
    assert store.aligner("one").model.manifest.data != "MUCT"


@pytest.mark.parametrize("name", ["../x", "a/b", ".hidden", "Upper", "a\n", "x" * 65, "", "a.npz"])
def test_names_cannot_be_paths(store, name):
    with pytest.raises(InvalidRequestError):
        store.import_model(name, store.model_file("muct"))
    with pytest.raises(NotFoundError):
        store.model_file(name)


def test_a_damaged_model_is_never_served_and_can_be_deleted(store):
    (store.data_dir / "models/one/model.npz").write_bytes(b"damaged")
    assert names(store) == ["default", "muct", "two"]
    with pytest.raises(InvalidModelError):
        store.activate("one")
    store.delete_model("one")


def test_a_full_disk_leaves_nothing(store, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(StorageFullError):
        store.import_model("three", store.model_file("muct"))
    with pytest.raises(StorageFullError):
        store.activate("one")
    assert sorted(path.name for path in (store.data_dir / "models").iterdir()) == ["one", "two"]
    assert store.active() == "default"


def test_the_key_is_made_once_and_kept_private(tmp_path):
    settings = Settings(data_dir=tmp_path / "data")
    assert api_key(settings) == api_key(settings) != api_key(Settings(data_dir=tmp_path / "other"))
    assert stat.S_IMODE((tmp_path / "data/api-key").stat().st_mode) == 0o600
    assert api_key(Settings(data_dir=tmp_path / "data", api_key="mine\n")) == "mine"
