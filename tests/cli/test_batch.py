"""The loop over files, with an analysis whose results are plain to see: the picture's size and brightness."""

import json
import shutil
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
import typer
from PIL import Image

from glcnn.cli.batch import Analysis, run_batch
from glcnn.cli.video import Video, video_writer
from glcnn.images import load_image

NEGATIVE = Analysis(
    "negative",
    load_image,
    lambda frames: map(load_image, frames),
    lambda pixels: {"size": pixels.shape[:2], "grey": round(pixels.mean())},
    lambda pixels: f"grey {pixels.mean():.0f}",
    lambda pixels, _: 255 - pixels,
)


@pytest.fixture
def batch(capsys):
    def run(*sources, output=None, as_json=True):
        try:
            run_batch(sources, NEGATIVE, as_json, output)
            code = 0
        except typer.Exit as stop:
            code = stop.exit_code
        out, err = capsys.readouterr()
        return code, [json.loads(line) if as_json else line for line in out.splitlines()], err.splitlines()

    return run


def picture(path, grey):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (8, 6), (grey,) * 3).save(path)
    return path


def test_bad_files_are_named_and_the_others_finish(batch, tmp_path):
    good = [picture(tmp_path / name, 50) for name in ("a.png", "z.JPG")]
    (tmp_path / "broken.png").write_text("not a picture")
    (tmp_path / "broken.mp4").write_text("not a video")
    (tmp_path / "empty").mkdir()
    code, records, errors = batch(tmp_path / "missing.jpg", tmp_path / "empty", tmp_path)
    assert code == 1
    assert records == [{"image": str(path), "size": [6, 8], "grey": 50} for path in good]
    for name, line in zip(["empty", "missing.jpg", "broken.mp4", "broken.png"], errors, strict=True):
        assert name in line


def test_inputs_of_one_name_get_an_output_each(batch, tmp_path):
    for folder, name, grey in ("a", "x.png", 10), ("b", "X.png", 20), ("b", "x.webp", 30):
        picture(tmp_path / folder / name, grey)
    assert batch(tmp_path / "a", tmp_path / "b", output=tmp_path / "out")[0] == 0
    assert sorted(load_image(path)[0, 0, 0] for path in (tmp_path / "out").iterdir()) == [225, 235, 245]


def test_writing_beside_the_inputs_never_replaces_one(batch, tmp_path):
    inputs = [picture(tmp_path / "x.png", 10), picture(tmp_path / "x.negative.png", 20)]
    assert batch(*inputs, output=tmp_path)[0] == 0
    assert [load_image(path)[0, 0, 0] for path in inputs] == [10, 20]
    assert len(list(tmp_path.iterdir())) == 4


def test_a_second_run_does_not_read_the_overlays_of_the_first(batch, tmp_path):
    picture(tmp_path / "x.png", 10)
    assert batch(tmp_path, output=tmp_path / "out") == batch(tmp_path, output=tmp_path / "out")


def test_names_cannot_drive_the_terminal(batch, tmp_path):
    _, lines, _ = batch(picture(tmp_path / "é [red]\x1b[2J\n.png", 10), as_json=False)
    assert lines == [f"{tmp_path}/é [red]\\x1b[2J\\n.png: grey 10"]


def test_a_video_gives_a_line_a_frame_and_keeps_its_timing(batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = [0, 0.04, 0.2, 0.24]
    with video_writer(tmp_path / "clip.mp4", Fraction(25)) as append:
        for index, seconds in enumerate(times):
            append(np.full((33, 47, 3), 40 * index, np.uint8), seconds)
    source = shutil.move("clip.mp4", "take:1.MP4")
    code, records, _ = batch(tmp_path.joinpath(source).relative_to(tmp_path), output=tmp_path)
    assert code == 0
    assert [(record["frame"], record["time"]) for record in records] == list(enumerate(times))
    assert [record["grey"] for record in records] == pytest.approx([0, 40, 80, 120], abs=3)
    with closing(Video(tmp_path / "take:1.negative.mp4")) as video:
        frames = list(video)
    assert [frame.seconds for frame in frames] == pytest.approx(times)
    assert [frame.pixels.mean() for frame in frames] == pytest.approx([255, 215, 175, 135], abs=4)


def test_a_phones_video_is_turned_upright(tmp_path):
    sensor = np.zeros((32, 64, 3), np.uint8)
    sensor[:, :16] = 255
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("h264", rate=25, width=64, height=32)
        stream.set_display_rotation(-90)  # clockwise, so the sensor's left edge is the top
        container.mux(stream.encode(av.VideoFrame.from_ndarray(sensor, format="rgb24")) + stream.encode())
    with closing(Video(tmp_path / "phone.mp4")) as video:
        [frame] = video
    assert frame.pixels.shape == (64, 32, 3)
    assert frame.pixels[:12].min() > 240 > 15 > frame.pixels[20:].max()
