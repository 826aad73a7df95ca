import os

import numpy as np
import pytest
import torch

from glcnn.training.detector.networks import build

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.mark.parametrize("architecture", ["default", "paper"])
def test_the_exported_classifier_gives_each_pixel_of_the_training_map(architecture, monkeypatch):
    import onnxruntime

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    torch.manual_seed(0)
    network, rng = build(architecture, 5), np.random.default_rng(0)
    size, stride = network.window, network.stride
    for _ in range(30):  # moves the batch norms' statistics, so that folding them is tested
        network.loss(rng.random((4, size, size, 3), np.float32), np.arange(4), np.zeros((2, 4), np.float32))
    picture = rng.random((size + stride, size + 2 * stride, 3), np.float32)
    windows = [picture[y : y + size, x : x + size] for y in (0, stride) for x in (0, stride, 2 * stride)]

    model = network.exported()
    assert not {"BatchNormalization", "Sub"} & {node.op_type for node in model.graph.node}
    session = onnxruntime.InferenceSession(model.SerializeToString())
    outputs = session.run(None, {"image": np.stack(windows).transpose(0, 3, 1, 2)})
    for output, shared in zip(outputs, network.maps(picture[None]), strict=True):
        np.testing.assert_allclose(output, shared[0].reshape(-1, 6).T, rtol=1e-3, atol=1e-5)
