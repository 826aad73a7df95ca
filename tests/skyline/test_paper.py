import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from glcnn import GlcnnError, SkylineExtractor
from glcnn.metadata import model_path
from glcnn.skyline import PostProcessing, paper
from glcnn.skyline.scene import generated_scene

NAN = np.nan
SCORES = np.float32([[0.1, 0.9, 0.9, 0.9], [0.3, 0.2, 1.0, 0.2], [0.2, 0.5, 0.5, 0.5], [0.0, 0.0, 0.0, 0.0]])
GREY = np.full((4, 4, 3), 128, np.uint8)


def test_the_shipped_network_is_table_1():
    graph = onnx.load(model_path("skyline-paper")).graph
    assert [node.op_type for node in graph.node] == ["Conv", "MaxPool"] * 2 + ["Conv", "Relu", "Conv", "Softmax"]
    assert sum(np.prod(tensor.dims) for tensor in graph.initializer) == 428_732


@pytest.mark.parametrize("stride", [1, 4])
def test_the_map_equals_classifying_each_patch_alone(stride):
    picture, rows = generated_scene(321, 241)
    picture = picture[int(rows.mean()) - 4 :][:9]
    with SkylineExtractor("skyline-paper", stride=stride) as extractor:
        shared = extractor.extract(picture).probability[::stride, ::stride]
    patches = sliding_window_view(np.pad(picture, [(14, 14), (14, 14), (0, 0)], "edge"), (29, 29), (0, 1))
    batch = patches[::stride, ::stride].reshape(-1, 3, 29, 29) / np.float32(255)
    (alone,) = onnxruntime.InferenceSession(model_path("skyline-paper")).run(None, {"image": batch})
    assert alone[:, 1].max() > 0.9 > 0.1 > alone[:, 1].min()
    np.testing.assert_allclose(shared.ravel(), alone[:, 1, 0, 0], atol=2e-4)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (PostProcessing(False, 0), [[1, 0, 1, 0]]),
        (PostProcessing(False, 0.4), [[NAN, 0, 1, 0]]),
        (PostProcessing(True, 0.4), [[NAN, NAN, 0, 0]]),  # the lone 1.0 is eroded away
        (PostProcessing(False, 0.25, pixels_per_column=3), [[1, 0, 1, 0], [NAN, 2, 0, 2], [NAN, NAN, 2, NAN]]),
        (PostProcessing(False, 0, "canny"), [[NAN] * 4]),
    ],
)
def test_postprocessing_worked_by_hand(steps, expected):
    np.testing.assert_array_equal(steps.select(SCORES, GREY)[0], expected)


def test_blur_removes_a_faint_line_that_canny_alone_keeps():
    picture = np.full((40, 12, 3), 100, np.uint8)
    picture[10], picture[30:] = 116, 200
    scores = np.tile(np.linspace(1, 0.5, 40, dtype=np.float32)[:, None], 12)
    assert (abs(PostProcessing(multiply="canny").select(scores, picture)[0] - 10) <= 1).all()
    assert (abs(PostProcessing(multiply="blur-canny").select(scores, picture)[0] - 30) <= 1).all()


def test_patches_are_100_on_the_skyline_and_200_off_it_and_all_on_edges():
    picture, rows = generated_scene(321, 241)
    ys, xs, labels = paper.patch_centres(np.random.default_rng(0), picture, rows)
    assert (labels.sum(), (~labels).sum()) == (100, 200)
    assert paper.canny(picture)[ys, xs].all()
    assert abs(ys - rows[xs])[labels].max() <= 1.5 <= abs(ys - rows[xs])[~labels].min()


@pytest.mark.parametrize("bad", [{"threshold": NAN}, {"threshold": 39}, {"multiply": "x"}, {"pixels_per_column": 0}])
def test_bad_steps_are_refused(bad):
    with pytest.raises(GlcnnError):
        PostProcessing(**bad)
