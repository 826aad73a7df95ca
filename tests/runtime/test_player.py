import numpy as np
import pytest

from glcnn.runtime import Player
from tests.runtime.plans import layered_plan, scaling_plan

CODINGS = [
    ("rgba32f", "float", 0),
    ("rgba32ui", "float", 0),
    ("rgba16f", "float", 1e-3),
    ("rgba16ui", "float", 1e-3),
    ("rgba8", "byte", 0.51 / 255),
    ("rgba8", "word", 0.51 / 65535),
]
LAYOUTS = [
    ((1, 1, 1, 1), 1, 1),
    ((1, 13, 9, 7), 1, 1),
    ((5, 6, 3, 2), 2, 2),
    ((1, 1000, 1, 1), 1, 3),
    ((3001, 5, 2, 3), 50, 1),
    ((2, 7, 61, 67), 3, 2),
]


def noise(shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


@pytest.mark.parametrize(("format", "encoding", "tolerance"), CODINGS)
@pytest.mark.parametrize(("shape", "columns", "textures"), LAYOUTS)
def test_arrays_survive_every_port(context, format, encoding, tolerance, shape, columns, textures):
    factor = 1 if format == "rgba8" else 2
    with Player(context, scaling_plan(shape, factor, format, encoding, columns, textures=textures)) as player:
        for seed in range(2):
            x = noise(shape, seed)
            (y,) = player.run([x])
            assert y.dtype == np.float32
            np.testing.assert_allclose(y, x * factor, atol=tolerance, rtol=0)


@pytest.mark.parametrize(("batch", "columns"), [(1, 1), (3, 1), (5, 2)])
def test_pixels_at_an_odd_width(context, batch, columns):
    pixels = (noise((batch, 5, 7, 3)) * 256).astype(np.uint8)
    with Player(context, scaling_plan((batch, 3, 5, 7), encoding="pixels", columns=columns)) as player:
        np.testing.assert_allclose(player.run([pixels])[0], pixels.transpose(0, 3, 1, 2) / 255, atol=1e-6)


def test_layers_and_scissor(context):
    x = noise((1, 4, 5, 8))
    with Player(context, layered_plan(5, 8)) as player:
        np.testing.assert_allclose(player.run([x])[0], 6 * x + (np.arange(8) >= 4), rtol=1e-6)
