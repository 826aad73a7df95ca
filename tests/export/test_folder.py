import json
from pathlib import Path

import pytest

from glcnn.errors import InputError
from glcnn.export.folder import write_folder


def bundle(*names, text=b"old", listed=()):
    plan = {"format": "glcnn bundle", "version": 1, "files": [*names, *listed]}
    return {**dict.fromkeys(names, text), "plan.json": json.dumps(plan).encode()}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bundle_is_replaced_and_the_users_files_stay(tmp_path):
    write_folder(tmp_path / "b", bundle("a.c", "shaders/stale.frag"))
    (tmp_path / "b" / "shaders" / "mine.frag").write_bytes(b"mine")
    new = bundle("a.c", "shaders/new.frag", text=b"new")
    write_folder(tmp_path / "b", new)
    assert contents(tmp_path / "b") == {**new, "shaders/mine.frag": b"mine"}
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


@pytest.mark.parametrize(
    "existing", [{"Makefile": b"mine"}, {"plan.json": b"{}"}, {**bundle("a.c"), "Makefile": b"mine"}]
)
def test_other_files_are_never_overwritten(tmp_path, existing):
    for name, data in existing.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError):
        write_folder(tmp_path, bundle("a.c", "Makefile", text=b"new"))
    assert contents(tmp_path) == existing


def test_a_manifest_cannot_name_files_outside(tmp_path):
    (tmp_path / "precious").write_bytes(b"mine")
    write_folder(tmp_path / "b", bundle("a.c", listed=["../precious", str(tmp_path / "precious"), "link/precious"]))
    (tmp_path / "b" / "link").symlink_to(tmp_path)
    write_folder(tmp_path / "b", bundle("a.c"))
    assert (tmp_path / "precious").read_bytes() == b"mine"


@pytest.mark.parametrize("failing", range(6))
def test_an_interruption_leaves_the_old_bundle_whole(tmp_path, monkeypatch, failing):
    old = bundle("a.c", "shaders/b.frag")
    write_folder(tmp_path, old)
    rename, calls = Path.rename, iter(range(100))

    def interrupted(source, destination):
        if next(calls) == failing:
            raise KeyboardInterrupt
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, bundle("a.c", "shaders/c.frag", text=b"new"))
    assert contents(tmp_path) == old
