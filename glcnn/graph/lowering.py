"""Runs a model's nodes on shapes, which builds the Graph and leaves the host its head and tail."""

from collections.abc import Callable, Mapping, Sequence
from math import prod

import numpy as np

from glcnn.errors import ModelError
from glcnn.graph import limits
from glcnn.graph.builder import Builder, Joined, Tensor
from glcnn.graph.graph import Graph, Value
from glcnn.graph.layout import Layout, usual_roles
from glcnn.graph.network import Arrays, Network
from glcnn.graph.nodes import Constants, Node
from glcnn.graph.view import BATCH, CHANNEL, COLUMN, ROW, View

Fetch = Callable[[Arrays], np.ndarray]  # one tensor, from the graph's outputs
_MOST_COLOURS = 4
_TO_CHANNELS_FIRST = ([0, 3, 1, 2], [0, 3, 2, 1], [0, 1, 3, 2])
_READ_CHANNELS_FIRST = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_READ_CHANNELS_FIRST |= {"BatchNormalization", "InstanceNormalization", "DepthToSpace", "SpaceToDepth"}


def input_roles(name: str, shape: Sequence[int], nodes: Sequence[Node]) -> Sequence[int]:
    """Which axis of a map each axis of an input is, so that a model wrapped in transposes moves nothing."""
    alike = {name}
    for node in nodes:
        if alike.isdisjoint(node.inputs) or node.operator.kind == "shape":
            continue
        if len(shape) == 4 and (order := node.attributes.get("perm")) in _TO_CHANNELS_FIRST:
            return np.argsort(order).tolist()
        if node.operator.name in _READ_CHANNELS_FIRST or node.attributes.get("perm") == [0, 2, 3, 1]:
            return usual_roles(len(shape))
        if node.operator.kind == "relabel" and node.operator.name not in ("Cast", "Identity"):
            break
        alike.update(node.outputs)
    if len(shape) in (3, 4) and shape[-1] <= _MOST_COLOURS < shape[-3]:
        return (BATCH, ROW, COLUMN, CHANNEL)[-len(shape) :]
    return usual_roles(len(shape))


class _Lowering:
    def __init__(self, builder: Builder, nodes: Sequence[Node], constants: Constants) -> None:
        self.builder = builder
        self.nodes = nodes
        self.tensors = Constants(constants)  # all but those that the host computes
        self.host_nodes: list[Node] = []

    def run(self) -> None:
        for node in self.nodes:
            if self._leaves_gpu(node):
                self.host_nodes.append(node)
                continue
            results = node.lower(self.builder, self.tensors)
            self.tensors.store(results)
            for tensor in results.values():
                if isinstance(tensor, View):
                    self.builder.origins.setdefault(tensor, node.name)

    def _leaves_gpu(self, node: Node) -> bool:
        if node.on_gpu:
            return False
        if node.on_host or not all(name in self.tensors for name in node.inputs if name):
            return True
        if node.operator.kind in ("relabel", "activation", "shape"):
            return False
        return any(self._is_list(self.tensors[name]) for name in node.inputs if name)

    def _is_list(self, tensor: Tensor) -> bool:
        """Whether a layer's map has been turned into a list of anchors, which is where a detector's tail begins."""
        if not isinstance(tensor, View):
            return isinstance(tensor, Joined)
        layout, rank = Layout.natural(tensor), len(tensor.shape)
        return any(source.op for source in tensor.sources) and (rank > 4 or any(map(layout.is_flat, range(rank))))

    def fetch(self, tensor: Tensor) -> Fetch:
        """Makes the graph put out what the host needs of a tensor."""
        if isinstance(tensor, np.ndarray):
            return lambda maps: tensor
        if isinstance(tensor, Joined):
            parts = [self.fetch(part) for part in tensor.parts]
            return lambda maps: np.concatenate([part(maps) for part in parts], tensor.axis)
        limits.check(tensor.shape, limits.ARRAY_ELEMENTS, "an output")
        layout, outputs = self.builder.layout(tensor), self.builder.graph.outputs
        if (value := self.builder.map(tensor, layout)) not in outputs:
            outputs.append(value)
        index = outputs.index(value)
        return lambda maps: layout.unpack(maps[index])

    def relabelled(self, names: Sequence[str]) -> list[Node]:
        """The host's nodes, and those before them that only tell it how to read a map."""
        wanted = {name for name in names if isinstance(self.tensors[name], View | Joined)}
        found = set(self.host_nodes)
        for node in reversed(self.nodes):
            joins = node.operator.name == "Concat" and isinstance(self.tensors.get(node.outputs[0]), Joined)
            if (joins or node.operator.kind == "relabel") and not wanted.isdisjoint(node.outputs):
                wanted.update(name for name in node.inputs if isinstance(self.tensors.get(name), View | Joined))
                found.add(node)
        return [node for node in self.nodes if node in found]


@np.errstate(all="ignore")
def lower(
    builder: Builder,
    nodes: Sequence[Node],
    constants: Constants,
    shapes: Mapping[str, tuple[int, ...]],
    dtypes: Mapping[str, np.dtype],
    output_names: Sequence[str],
) -> Network:
    """The network at one size. `shapes` has every input, in the model's order."""
    lowering = _Lowering(builder, nodes, constants)
    before_layers = {name for node in nodes if node.on_gpu for name in node.inputs}
    sources: dict[Value, tuple[int, Layout]] = {}
    for position, (name, shape) in enumerate(shapes.items()):
        if dtypes[name].kind == "f" or name in before_layers:
            roles = input_roles(name, shape, nodes)
            batch, channels, height, width = (
                prod(length for length, role in zip(shape, roles, strict=True) if role == axis) for axis in range(4)
            )
            value, layout = builder.graph.input(name, (batch, channels, height, width)), Layout.by_axis(shape, roles)
            sources[value], lowering.tensors[name] = (position, layout), builder.tensor(value, layout)
    lowering.run()

    tail_nodes = lowering.host_nodes
    read = [name for node in tail_nodes for name in node.inputs if name not in shapes]
    crossing = [name for name in dict.fromkeys([*output_names, *read]) if name in lowering.tensors]
    fetches = {}
    for name in crossing:
        builder.begin(name)
        fetches[name] = lowering.fetch(lowering.tensors[name])
    if not builder.graph.outputs:
        listed = ", ".join(f"{node.name!r} ({node.operator.name})" for node in tail_nodes)
        raise ModelError(f"no output of the model comes from the GPU; its nodes run only in a tail: {listed}")
    needed = builder.graph.needed()
    used = [value for value in needed if value.op is None]
    graph = Graph(used, builder.graph.outputs, {value.name: value for value in needed})
    direct = {name: position for position, name in enumerate(shapes) if any(name in n.inputs for n in tail_nodes)}
    direct |= {name: position for position, name in enumerate(shapes) if name in output_names and name not in fetches}
    packing = [sources[value] for value in used]
    opset = builder.opset
    # An output that is a whole map of its own is already a new array.
    copies = not all(
        lowering.tensors.get(name) is value for name, value in zip(output_names, graph.outputs, strict=False)
    )
    copies = copies or len(output_names) != len(graph.outputs)

    def head(inputs: Arrays) -> Arrays:
        return [layout.pack(np.asarray(inputs[position], np.float32)) for position, layout in packing]

    def tail(maps: Arrays, inputs: Arrays) -> Arrays:
        tensors = {name: fetch(maps) for name, fetch in fetches.items()}
        tensors |= {name: np.asarray(inputs[position], dtypes[name]) for name, position in direct.items()}
        if tail_nodes:
            host = Builder(opset, {})
            with np.errstate(all="ignore"):
                for node in tail_nodes:
                    tensors |= node.lower(host, tensors)  # type: ignore[arg-type]
        return [np.array(tensors[name], np.float32, order="C", copy=copies or None) for name in output_names]

    listed_nodes = lowering.relabelled(crossing)
    return Network(graph, head, tail, tuple((node.name, node.operator.name) for node in listed_nodes))
