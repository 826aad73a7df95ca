import os

import pytest

from glcnn.errors import InputError
from glcnn.files import atomic_path, find_files, write_bytes


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "new folder" / "a.bin"
    write_bytes(path, b"old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_replaced_under_any_name(tmp_path, link):
    source = tmp_path / "input"
    source.write_bytes(b"precious")
    link(source, tmp_path / "alias")
    for output in source, tmp_path / "alias", tmp_path / "not yet" / ".." / "input":
        with pytest.raises(InputError, match="is an input"):
            write_bytes(output, b"x", inputs=["a shipped name", source])
    assert source.read_bytes() == b"precious"


def test_only_regular_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").touch()
    for output in tmp_path / "pipe", tmp_path, tmp_path / "file" / "below":
        with pytest.raises(InputError, match="cannot write"):
            write_bytes(output, b"x")


def test_find_files(tmp_path):
    for name in "b.JPG", "a.jpg", "._a.jpg", "notes.txt", "trip/c.jpg", ".thumbnails/d.jpg":
        write_bytes(tmp_path / name, b"")
    assert find_files(tmp_path, {".jpg"}) == [tmp_path / name for name in ("a.jpg", "b.JPG", "trip/c.jpg")]
    with pytest.raises(InputError, match="cannot list"):
        find_files(tmp_path / "missing", {".jpg"})


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "photo.jpg").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"photo\.jpg is a file, not a folder"):
        write_bytes(tmp_path / "photo.jpg" / "result.png", b"new")
