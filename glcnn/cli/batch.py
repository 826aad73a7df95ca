"""One analysis over any mix of images, folders and videos."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import typer
from PIL import Image
from rich.progress import Progress

from glcnn.cli.terminal import printable, progress_bar, report, say, say_json
from glcnn.errors import DeviceError, GlcnnError, InputError, ModelError
from glcnn.files import atomic_path, check_output, find_files
from glcnn.images import IMAGE_SUFFIXES, ImageLike, load_image

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ogv", ".wmv"})

Result = TypeVar("Result")


@dataclass(frozen=True)
class Analysis(Generic[Result]):
    name: str  # marks the files that it writes: photo.jpg gives photo.NAME.jpg
    analyse: Callable[[ImageLike], Result]
    stream: Callable[[Iterable[ImageLike]], Iterator[Result]]  # the same on each frame, pipelined
    record: Callable[[Result], dict[str, Any]]  # what follows "image" in a line of JSON
    summary: Callable[[Result], str]  # what follows the file's name in a line of text
    draw: Callable[[np.ndarray, Result], Image.Image | np.ndarray]  # the overlay on a copy of the picture


def run_batch(sources: Sequence[Path], analysis: Analysis[Any], as_json: bool, output: Path | None) -> None:
    """Reports each file that fails, finishes the others, and then exits with status 1."""
    files: list[Path] = []
    failed = False
    for source in sources:
        try:
            files += _expand(source, analysis.name)
        except InputError as error:
            report(error)
            failed = True
    destinations = _destinations(files, output, analysis.name) if output else [None] * len(files)

    with progress_bar() as progress:
        batch = _Batch(analysis, as_json, progress)
        task = progress.add_task("Files", total=len(files), visible=len(files) > 1)
        for path, destination in zip(files, destinations, strict=True):
            try:
                (batch.video if _is_video(path) else batch.image)(path, destination)
            except (DeviceError, ModelError):
                raise  # The next file would fail in the same way.
            except GlcnnError as error:
                report(error if str(path) in str(error) else f"{path}: {error}")
                failed = True
            progress.advance(task)
    if failed:
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Batch:
    analysis: Analysis[Any]
    as_json: bool
    progress: Progress

    def image(self, path: Path, destination: Path | None) -> None:
        result = self.analysis.analyse(path)
        self._print(str(path), {"image": str(path)}, result)
        if destination:
            overlay = self.analysis.draw(load_image(path), result)
            with atomic_path(destination) as scratch:
                Image.fromarray(np.asarray(overlay)).save(scratch, quality=92, compress_level=3)

    def video(self, path: Path, destination: Path | None) -> None:
        from glcnn.cli.video import Frame, Video, video_writer

        with ExitStack() as stack:
            video = stack.enter_context(closing(Video(path)))
            append = stack.enter_context(video_writer(destination, video.rate)) if destination else None
            task = self.progress.add_task(printable(path.name), total=video.length)
            stack.callback(self.progress.remove_task, task)
            waiting: deque[Frame] = deque()

            def fed() -> Iterator[np.ndarray]:
                for frame in video:
                    waiting.append(frame)
                    yield frame.pixels

            for result in self.analysis.stream(fed()):
                frame = waiting.popleft()
                place = {"image": str(path), "frame": frame.index, "time": round(frame.seconds, 4)}
                self._print(f"{path} frame {frame.index}", place, result)
                if append:
                    append(np.asarray(self.analysis.draw(load_image(frame.pixels), result)), frame.seconds)
                self.progress.advance(task)

    def _print(self, name: str, place: dict[str, Any], result: Any) -> None:
        if self.as_json:
            say_json(place | self.analysis.record(result))
        else:
            say(f"{name}: {self.analysis.summary(result)}")


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _expand(source: Path, mark: str) -> list[Path]:
    if not source.is_dir():
        return [source]
    # A second run over a folder must not take the overlays of the first for photos.
    found = [path for path in find_files(source, IMAGE_SUFFIXES | VIDEO_SUFFIXES) if not path.stem.endswith(f".{mark}")]
    if not found:
        raise InputError(f"{source} holds no images or videos")
    return found


def _destinations(files: Sequence[Path], folder: Path, mark: str) -> list[Path]:
    """A name for each file that no input and no other output has, even where names ignore case."""
    taken = {path.resolve().name.casefold() for path in files}
    copies: dict[str, count[int]] = {}
    destinations = []
    for path in files:
        suffix = ".mp4" if _is_video(path) else ".jpg" if path.suffix.lower() in (".jpg", ".jpeg") else ".png"
        name = f"{path.stem}.{mark}{suffix}"
        numbers = copies.setdefault(name.casefold(), count(2))
        while name.casefold() in taken or (folder / name).is_symlink():
            name = f"{path.stem}-{next(numbers)}.{mark}{suffix}"
        taken.add(name.casefold())
        destinations.append(folder / name)
    if destinations:
        check_output(destinations[0])
    return destinations
