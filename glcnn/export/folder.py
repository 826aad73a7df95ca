"""Puts a bundle's files in place all at once, and touches no file that is not a bundle's."""

import os
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from glcnn.errors import InputError, ModelError
from glcnn.plan.bundle import PLAN, read_document


def replaceable_files(folder: Path) -> list[str]:
    """The files of the bundle that `folder` holds, plan.json first. Refuses a folder that holds something else."""
    try:
        if not folder.exists() or not any(folder.iterdir()):
            return []
        listed = read_document(folder).get("files")
    except OSError as error:
        raise InputError(f"cannot write into {folder}: {error.strerror}") from error
    except ModelError as error:
        raise InputError(f"{folder} is not empty, and holds no bundle to replace: choose another folder") from error
    names = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    return [name for name in dict.fromkeys([PLAN, *names]) if _inside(folder, name) and os.path.isfile(folder / name)]  # noqa: PTH113 (never raises)


def _inside(folder: Path, name: str) -> bool:
    return "\0" not in name and Path(os.path.realpath((folder / name).parent)).is_relative_to(folder.resolve())


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    folder = Path(os.path.realpath(folder))
    old = replaceable_files(folder)
    for name in files:
        if not _inside(folder, name) or (name not in old and os.path.lexists(folder / name)):
            raise InputError(f"{folder / name} is not part of the bundle there, and would be overwritten: move it")
    # An existing folder stays where it is, since a shell or a build may be standing in it.
    exists = folder.exists()
    scratch = (folder if exists else folder.parent) / f".glcnn-{secrets.token_hex(6)}"
    try:
        for name, data in files.items():
            (scratch / "new" / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "new" / name).write_bytes(data)
        if exists:
            # plan.json leaves first and arrives last, so a mixture never looks like a bundle.
            arriving = sorted(files, key=lambda name: name == PLAN)
            moves = [(folder / name, scratch / f"old{number}") for number, name in enumerate(old)]
            _move_all(moves + [(scratch / "new" / name, folder / name) for name in arriving])
            for subfolder in {(folder / name).parent for name in old}:
                with suppress(OSError):  # it is still in use
                    subfolder.rmdir()
        else:
            (scratch / "new").rename(folder)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(exist_ok=True)
            done.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(done):
            if not os.path.lexists(source):
                destination.rename(source)
        raise
