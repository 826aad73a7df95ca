"""The window classifiers. None pads, so each gives a map of windows when it is run on a larger picture."""

import copy
from typing import Literal, cast

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from glcnn.training.onnx_writer import to_onnx
from glcnn.training.optimiser import fast_arithmetic

Architecture = Literal["default", "paper"]


class WindowNetwork(nn.Module):
    """Class scores from `head(trunk(x))`, and box offsets from `locator(trunk(x))` where there is a locator."""

    def __init__(
        self, window: int, stride: int, trunk: nn.Sequential, head: nn.Module, locator: nn.Module | None, softmax: bool
    ) -> None:
        super().__init__()
        self.window, self.stride, self._softmax = window, stride, softmax
        self.trunk, self.head, self.locator = trunk, head, locator
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def hidden_kernels(self) -> list[Tensor]:
        layers = [layer for part in (self.trunk, self.head) for layer in part.modules() if isinstance(layer, nn.Conv2d)]
        return [layer.weight for layer in layers[1:-1]]

    def forward(self, image: Tensor) -> list[Tensor]:
        logits, *offsets = self._raw(image)
        return [logits.softmax(1) if self._softmax else logits.sigmoid(), *offsets]

    def loss(self, windows: NDArray[np.float32], classes: NDArray[np.int64], offsets: NDArray[np.float32]) -> Tensor:
        """`offsets` are those of the first windows."""
        with fast_arithmetic():
            logits, *located = (output.flatten(1) for output in self._raw(_centred(windows)))
        wanted = torch.from_numpy(classes)
        if self._softmax:
            loss = functional.cross_entropy(logits, wanted)
        else:
            one_hot = functional.one_hot(wanted, logits.shape[1]).float()
            loss = functional.binary_cross_entropy_with_logits(logits, one_hot, reduction="sum") / len(wanted)
        for guess in located:
            loss = loss + 2 * functional.smooth_l1_loss(guess[: len(offsets)], torch.from_numpy(offsets), beta=0.1)
        return loss

    def maps(self, pictures: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Each output, as (count, channels, rows, columns), for pictures of (count, height, width, RGB in 0..1)."""
        training = self.training
        self.eval()
        with torch.no_grad(), fast_arithmetic():
            outputs = self(_centred(pictures))
        self.train(training)
        return [output.numpy() for output in outputs]

    def exported(self) -> onnx.ModelProto:
        """A classifier of single windows, which takes RGB in 0..1."""
        network = copy.deepcopy(self)
        first = network.trunk[0]
        assert isinstance(first, nn.Conv2d)
        first.bias = nn.Parameter((0 if first.bias is None else first.bias) - 0.5 * first.weight.sum((1, 2, 3)))
        outputs = ["scores"] if self.locator is None else ["scores", "offsets"]
        return to_onnx(network, (1, 3, self.window, self.window), outputs, {0: "batch"})

    def _raw(self, image: Tensor) -> list[Tensor]:
        features = self.trunk(image)
        return [part(features).float() for part in (self.head, self.locator) if part is not None]


def build(architecture: Architecture, classes: int) -> WindowNetwork:
    """`classes` counts the background."""
    return _paper(classes) if architecture == "paper" else _default(classes)


def _default(classes: int) -> WindowNetwork:
    trunk = nn.Sequential(
        *_stage(3, 16, 4, 2), *_stage(16, 32, 3, 2), *_stage(32, 48, 3), *_stage(48, 64, 3), *_stage(64, 128, 3, 2)
    )
    head = nn.Sequential(*_stage(128, 192, 1), nn.MaxPool2d(2, 1), _Linear(192, classes, 1))
    return WindowNetwork(40, 8, trunk, head, _Linear(128, 4, 2), softmax=True)


def _paper(classes: int) -> WindowNetwork:
    first = nn.Conv2d(3, 12, 5)
    trunk = nn.Sequential(first, nn.Tanh(), nn.MaxPool2d(2), nn.Conv2d(12, 32, 5), nn.Tanh(), nn.MaxPool2d(2))
    last = _Linear(64, classes, 1)
    head = nn.Sequential(_Linear(32, 64, 5), nn.Tanh(), last)
    # With no batch norm, it learns far sooner from sensitive first kernels and from sigmoids that start nearly off.
    nn.init.normal_(first.weight, std=0.3)
    nn.init.constant_(cast(Tensor, last.bias), -4)
    return WindowNetwork(32, 4, trunk, head, None, softmax=False)


def _stage(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class _Linear(nn.Conv2d):
    """A linear layer over one window's features: slid across larger maps here, and exported as Flatten and Gemm."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return functional.linear(input.flatten(1) if input.dim() > 2 else input, self.weight.flatten(1), self.bias)
        return super().forward(input)


def _centred(pictures: NDArray[np.float32]) -> Tensor:
    return torch.from_numpy(pictures).permute(0, 3, 1, 2) - 0.5
