"""What a new user runs first, with no options. These also run on a true ES 2.0 context."""

import re

import numpy as np
import pytest

from glcnn.cli.demo import scene
from glcnn.images import load_image

pytestmark = pytest.mark.es2


def test_demo_finds_the_marks_and_the_skyline(cli, tmp_path):
    outcome = cli("demo", "-o", tmp_path)
    assert (outcome.code, outcome.err) == (0, "")
    assert "Found 4 of the 4 marks" in outcome.out
    columns, error = re.search(r"skyline in (\d+) of 960 columns, ([\d.]+) px", outcome.out).groups()
    assert int(columns) > 950 and float(error) < 2
    drawn, plain = (load_image(tmp_path / f"glcnn-{name}.png") for name in ("demo", "scene"))
    assert 0.005 < (drawn != plain).any(axis=2).mean() < 0.1


def test_detect_puts_a_box_on_each_mark(cli, samples):
    [record] = cli("detect", samples / "photo.jpg", "--json").records
    boxes = {found["label"]: found["box"] for found in record["detections"]}
    marks = scene()[2]
    assert boxes.keys() == marks.keys()
    for label, box in marks.items():
        assert boxes[label] == pytest.approx(box, abs=0.25 * max(box[2] - box[0], box[3] - box[1]))


def test_skyline_follows_a_video(cli, samples):
    outcome = cli("skyline", samples / "clip.mp4", "--json", "-o", samples)
    assert [record["frame"] for record in outcome.records] == list(range(5))
    true_rows = scene()[1]
    for index, record in enumerate(outcome.records):
        errors = np.array(record["rows"], float) - true_rows[4 * index : 4 * index + 944 : 2] / 2
        assert np.median(np.abs(errors)) < 1.5
    assert (samples / "clip.skyline.mp4").stat().st_size
