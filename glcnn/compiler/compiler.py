"""From a Graph and a Target to a Plan. No GL context is needed."""

from collections.abc import Mapping
from dataclasses import replace

from glcnn.compiler.builder import Builder, Library
from glcnn.compiler.choices import Menus, options, quick
from glcnn.compiler.fusion import Stage, stages
from glcnn.compiler.job import Choice, Job
from glcnn.compiler.lowering import Lowering, conv_job
from glcnn.compiler.precision import CALIBRATE, FixedPrecision, FloatPrecision, Precision, resolve
from glcnn.compiler.rewrites import simplified
from glcnn.errors import InputError, ModelError
from glcnn.graph.graph import Graph, Value
from glcnn.graph.ops import Conv
from glcnn.plan.plan import Plan
from glcnn.plan.target import Target


class Compiler:
    """Compiles one network. The first size settles the choices, so later sizes reuse every program and weight."""

    def __init__(
        self,
        target: Target,
        precision: str = "auto",
        weights: str = "auto",
        choices: Mapping[str, Choice] | None = None,
    ) -> None:
        if weights not in ("auto", "texture", "uniform", "constant"):
            raise InputError(f"weights must be auto, texture, uniform or constant, not {weights!r}")
        self.target, self.precision, self.weights = target, resolve(precision, target), weights
        self.choices = dict(choices or {})
        self._library = Library()

    def menus(self, graph: Graph) -> Menus:
        _, _, fused, jobs = self._prepare(graph)
        menus: Menus = {}
        for stage in fused:
            if stage.anchor in jobs:
                key, job = jobs[stage.anchor]
                names, _ = menus.setdefault(key, ([], options(job, self.target, self.weights)))
                names += (value.name for value in stage.values)
        return menus

    def compile(self, graph: Graph, every_map: bool = False) -> Plan:
        """With `every_map`, the map of each stage is an output too, and is stored just as it would be otherwise."""
        simple, precision, fused, jobs = self._prepare(graph)
        # Of several copies of a layer, the largest speaks for all.
        undecided = {
            key: job for key, job in sorted(jobs.values(), key=lambda both: both[1].macs) if key not in self.choices
        }
        choices = self.choices | quick({key: options(job, self.target, self.weights) for key, job in undecided.items()})
        # Holding every map takes more than the target's memory, but only the local GPU runs such a plan.
        target = replace(self.target, memory=8 * self.target.memory) if every_map else self.target
        builder = Builder(target, precision, self._library)
        lowering = Lowering(builder, simple, {conv: (job, choices[key]) for conv, (key, job) in jobs.items()})
        for stage in fused:
            lowering.emit(stage)
        inputs = [(value.name, lowering.map(value)) for value in simple.inputs]
        outputs = [
            *simple.outputs,
            *(stage.result for stage in fused if every_map and stage.result not in simple.outputs),
        ]
        plan = builder.plan(self.precision, inputs, [(value.name, lowering.output(value)) for value in outputs])
        self.choices = choices
        return plan

    def _prepare(self, graph: Graph) -> tuple[Graph, Precision, list[Stage], dict[Value, tuple[str, Job]]]:
        simple = simplified(graph)
        precision: Precision
        if self.precision != "fixed":
            precision = FloatPrecision(self.precision, self.target)
        elif graph.ranges or not any(isinstance(value.op, Conv) for value in graph.needed()):
            precision = FixedPrecision(simple, self.target)
        else:
            raise ModelError(f"fixed precision needs the range of each map, and the model has none: {CALIBRATE}")
        fused = stages(simple, self.target)
        found = ((stage.anchor, conv_job(stage, simple, precision, self.precision)) for stage in fused)
        return simple, precision, fused, {conv: job for conv, job in found if conv and job}
