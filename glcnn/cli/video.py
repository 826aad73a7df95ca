"""Reading and writing video, through PyAV."""

import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from queue import Empty, Queue

import numpy as np

from glcnn.errors import GlcnnError, InputError
from glcnn.files import atomic_path

try:
    import av
except ImportError:
    raise GlcnnError("video needs PyAV: pip install av") from None

_CAMERA_FORMAT = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
_TICK = Fraction(1, 90_000)


@dataclass(frozen=True)
class Frame:
    index: int
    seconds: float
    pixels: np.ndarray


@contextmanager
def _failing(action: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"cannot {action}: {error.strerror}") from error


class Video:
    """The upright RGB frames of a file or a camera. Close it, or use it with `contextlib.closing`."""

    def __init__(self, source: Path | str, camera: bool = False) -> None:
        self._action = f"read {source}"
        with _failing(self._action):
            if camera:
                self._container = av.open(str(source), format=_CAMERA_FORMAT.get(sys.platform))
            else:
                # Neither a colon in the name nor a playlist inside the file may reach the network.
                options = {"protocol_whitelist": "file"}
                self._container = av.open(f"file:{source}", container_options=options, metadata_errors="ignore")
        if not self._container.streams.video or self._container.streams.video[0].codec_context is None:
            self.close()
            raise InputError(f"{source} holds no video that can be decoded")
        self._stream = self._container.streams.video[0]
        self.rate = Fraction(self._stream.average_rate or self._stream.guessed_rate or 25)
        self.length = self._stream.frames or None

    def __iter__(self) -> Iterator[Frame]:
        start, index = None, -1
        with _failing(self._action):
            for index, frame in enumerate(self._container.decode(self._stream)):
                time = float(index / self.rate) if frame.time is None else frame.time
                start = time if start is None else start
                # Phones store frames as the sensor saw them, with the turn that makes them upright.
                yield Frame(index, time - start, np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))
        if index < 0:
            raise InputError(f"cannot {self._action}: it holds no frames")

    def close(self) -> None:
        self._container.close()


def newest(frames: Iterable[Frame]) -> Generator[Frame, None, None]:
    """Reads on in a thread and drops the frames that nobody asked for in time, so a slow reader never lags a camera."""
    slot: Queue[Frame | Exception | None] = Queue(1)
    stop = threading.Event()

    def read() -> None:
        ending = None
        try:
            for frame in frames:
                if stop.is_set():
                    break
                with suppress(Empty):
                    slot.get_nowait()
                slot.put(frame)
        except Exception as error:
            ending = error
        slot.put(ending)

    threading.Thread(target=read, daemon=True).start()
    item = slot.get()
    try:
        while isinstance(item, Frame):
            yield item
            item = slot.get()
    finally:
        stop.set()
        while isinstance(item, Frame):  # The caller may close the camera only once the thread has left it.
            item = slot.get()
    if item:
        raise item


@contextmanager
def video_writer(path: Path, rate: Fraction) -> Iterator[Callable[[np.ndarray, float], None]]:
    """A function that appends a picture at a time in seconds. The H.264 file appears when the block succeeds."""
    with atomic_path(path) as scratch, _failing(f"write {path}"), av.open(str(scratch), "w") as container:
        stream = container.add_stream("h264", rate=rate.limit_denominator(1001), options={"preset": "veryfast"})
        stream.codec_context.time_base = _TICK
        last_tick = -1

        def append(pixels: np.ndarray, seconds: float) -> None:
            nonlocal last_tick
            height, width, _ = pixels.shape
            even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")  # as 4:2:0 colour needs
            frame = av.VideoFrame.from_ndarray(even, format="rgb24")
            if last_tick < 0:
                stream.width, stream.height = frame.width, frame.height
            last_tick = max(last_tick + 1, round(seconds / _TICK))
            frame.pts, frame.time_base = last_tick, _TICK
            container.mux(stream.encode(frame))

        yield append
        container.mux(stream.encode())
