"""Turns a trained torch module into an ONNX model."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch

OPSET = 17


def to_onnx(
    module: torch.nn.Module, shape: Sequence[int], outputs: Sequence[str], free_axes: Mapping[int, str]
) -> onnx.ModelProto:
    """The module in inference mode, batch norm folded, with one input `image` of `shape`.

    `free_axes` names the input's axes that may take any length.
    """
    frozen = copy.deepcopy(module).float().eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor needs onnxscript and stores source paths in the model.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            frozen,
            (torch.zeros(*shape),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=list(outputs),
            dynamic_axes={"image": dict(free_axes)} | {name: {0: free_axes[0]} for name in outputs if 0 in free_axes},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())
