import json
from dataclasses import replace
from math import prod

import onnx
import pytest

from benchmarks import report, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.race import race


@pytest.mark.parametrize(("name", "millions"), [("logo", 489), ("skyline", 2202), ("mobilenet", 41)])
def test_workloads_have_their_stated_size(name, millions):
    graph = workloads.BUILT[name]().model.graph
    sizes = {
        it.name: prod(axis.dim_value for axis in it.type.tensor_type.shape.dim)
        for it in (*graph.value_info, *graph.output)
    }
    kernels = {weight.name: prod(weight.dims[1:]) for weight in graph.initializer}
    macs = sum(sizes[node.output[0]] * kernels[node.input[1]] for node in graph.node if node.op_type == "Conv")
    assert round(macs / 1e6) == millions


@pytest.mark.slow
def test_a_race_times_the_right_and_disqualifies_the_wrong(tmp_path):
    def chain(gain):
        return workloads.Chain((2, 3, 20, 24)).conv(3, 5, gain).workload("tiny")

    def swap_weights(workload, folder):
        onnx.save(chain(gain=1.01).model, folder / "model.onnx")

    peer = replace(CONTENDERS["onnxruntime"], role="peer")
    results = race(chain(gain=1), [CONTENDERS["glcnn"], peer, replace(peer, convert=swap_weights)], 2, tmp_path)
    report.write(results, tmp_path)
    document = json.loads((tmp_path / "results.json").read_text())
    ours, theirs = document["results"]
    assert ours["speedup"] == theirs["frame_s"] / ours["frame_s"]
    assert min(ours["cold_start_s"], ours["cached_start_s"], ours["cpu_s"]) > 0 and ours["peak_bytes"] > 20e6
    [failure] = document["failures"]
    assert failure["failure"] in (tmp_path / "results.md").read_text()
    assert "wrong outputs" in failure["failure"]
    assert (tmp_path / "results.png").exists()
