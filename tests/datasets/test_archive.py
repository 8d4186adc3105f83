import io
import stat
import tarfile
import zipfile

import pytest

from blockalign.datasets.archive import unpack
from blockalign.errors import InvalidDatasetError, TooLargeError


def as_zip(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def as_tar(files, mode="w:gz", **attributes):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            for attribute, value in ({"size": len(content)} | attributes).items():
                setattr(info, attribute, value)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


@pytest.fixture
def unpacked(tmp_path):
    def files_of(archive, max_bytes=2**40):
        (tmp_path / "archive").write_bytes(archive)
        unpack(tmp_path / "archive", tmp_path / "out", max_bytes)
        files = (path for path in (tmp_path / "out").rglob("*") if path.is_file())
        return {path.relative_to(tmp_path / "out").as_posix(): path.read_bytes() for path in files}

    return files_of


@pytest.mark.parametrize("pack", [as_zip, as_tar, lambda files: as_tar(files, "w")])
def test_archives_as_people_make_them(unpacked, pack):
    files = {"PKG/Zoë.JPG": b"1", "./b/c.pts": b"2", "d\\e.csv": b"3", "__MACOSX/._a": b""}
    assert unpacked(pack(files)) == {"PKG/Zoë.JPG": b"1", "b/c.pts": b"2", "d/e.csv": b"3"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_names_without_the_utf8_flag(unpacked, encoding):
    name = "Zoë.jpg".encode(encoding)
    archive = as_zip({"x" * len(name): b"1"}).replace(b"x" * len(name), name)
    assert unpacked(archive) == {"Zoë.jpg": b"1"}


@pytest.mark.parametrize("pack", [as_zip, as_tar])
@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "..\\x", "C:\\x"])
def test_paths_that_lead_out_are_refused(unpacked, tmp_path, pack, name):
    with pytest.raises(InvalidDatasetError, match="leads out"):
        unpacked(pack({name: b"1"}))
    assert not (tmp_path / "x").exists()


def test_links_and_devices_are_refused(unpacked):
    link = zipfile.ZipInfo("a")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    kinds = (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE)
    for archive in (
        as_zip({link: b"b"}),
        *(as_tar({"a": b""}, type=k, linkname="b") for k in kinds),
    ):
        with pytest.raises(InvalidDatasetError, match="link"):
            unpacked(archive)


@pytest.mark.parametrize("pack", [as_zip, as_tar])
def test_limits(unpacked, tmp_path, pack):
    for files, limit in [
        ({"bomb.jpg": bytes(100 * 2**20)}, 2**40),
        ({"a/" * 40 + "deep.jpg": b"1"}, 2**40),
        ({"large.jpg": bytes(20_000)}, 10_000),
    ]:
        with pytest.raises(TooLargeError):
            unpacked(pack(files), limit)
    assert not list((tmp_path / "out").iterdir())


def test_a_huge_tar_header_is_not_read(unpacked):
    with pytest.raises(InvalidDatasetError):
        unpacked(as_tar({"a": b"", "n" * 2**21: b""}))


@pytest.mark.parametrize(
    "archive", [b"", b"text", as_zip({"a": b"1" * 99})[:60], as_tar({"a": bytes(9999)}, "w")[:2000]]
)
def test_what_is_no_whole_archive_is_refused(unpacked, archive):
    with pytest.raises(InvalidDatasetError, match="zip or tar"):
        unpacked(archive)
