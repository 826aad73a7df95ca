"""Runs many frames at changing sizes, then opens and closes many engines, and fails if anything piles up."""

import argparse
import ctypes
import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np
import onnx
import psutil

import glcnn
from benchmarks.workloads import Chain
from glcnn.runtime import Context
from glcnn.skyline.scene import generated_scene

SAMPLES = 10
# How far a count may rise from the second quarter of a run to the last. Caches fill during the first.
ALLOWED_GROWTH = {"MB": 20, "Python objects": 5_000, "threads": 0, "files": 0, "GL objects": 0}


def small_model() -> onnx.ModelProto:
    model = Chain((1, 3, 32, 32)).conv(3, 8).add("Relu").pool().conv(3, 5).add("Softmax", axis=1).workload("soak").model
    del model.graph.value_info[:]
    for entry in model.graph.input[0], model.graph.output[0]:
        for axis in 2, 3:
            entry.type.tensor_type.shape.dim[axis].dim_param = f"{entry.name}{axis}"
    return model


def gl_objects(context: Context) -> int:
    """Asks the driver about every name that it may have handed out, so glcnn's own books play no part."""
    total = 0
    with context:
        for kind in "Texture", "Framebuffer", "Buffer":
            newest = ctypes.c_uint()
            getattr(context.gl, f"Gen{kind}s")(1, ctypes.byref(newest))
            getattr(context.gl, f"Delete{kind}s")(1, ctypes.byref(newest))
            total += sum(getattr(context.gl, f"Is{kind}")(name) & 1 for name in range(newest.value + 1_000))
        for is_one in context.gl.IsProgram, context.gl.IsShader:
            total += sum(is_one(name) & 1 for name in range(50_000))
    return total


def watch(title: str, count: int, step: Callable[[int], None], context: Context) -> list[str]:
    """Calls `step` `count` times, and returns what grew."""
    process, rows = psutil.Process(), []
    print(f"\n{title:>10}", *(f"{name:>15}" for name in ALLOWED_GROWTH))
    for part in np.array_split(range(count), SAMPLES):
        for index in part.tolist():
            step(index)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # glibc keeps freed memory, by an amount that varies from run to run
        megabytes = process.memory_info().rss // 10**6
        rows.append([megabytes, len(gc.get_objects()), process.num_threads(), process.num_fds(), gl_objects(context)])
        print(f"{part[-1] + 1:>10}", *(f"{value:>15}" for value in rows[-1]), flush=True)
    growth = np.min(rows[-3:], axis=0) - np.max(rows[2:5], axis=0)
    limits = ALLOWED_GROWTH.items()
    return [f"{title}: {name} rose by {rise}" for (name, most), rise in zip(limits, growth, strict=True) if rise > most]


def soak(frames: int, engines: int) -> list[str]:
    random, model, photo = np.random.default_rng(0), small_model(), generated_scene(400, 400)[0]
    sample = random.random((1, 3, 96, 96), np.float32)

    with closing(Context.open()) as context, context:
        before = gl_objects(context)
        with ExitStack() as stack:
            engine = stack.enter_context(glcnn.Engine(model, context=context.moderngl))
            detector = stack.enter_context(glcnn.Detector("logos"))
            extractor = stack.enter_context(glcnn.SkylineExtractor("skyline"))

            def frame(index: int) -> None:
                height, width = random.integers(16, 97, 2)
                crop = sample[..., :height, :width]
                engine.run(crop) if index % 2 else list(engine.stream([crop]))
                if index % 25 == 0:
                    extractor.extract(photo[: 4 * height, : 4 * width])
                    detector.detect(photo[: 2 * height, : 2 * width])

            faults = watch("frames", frames, frame, context)

        def open_and_close(index: int) -> None:
            with glcnn.Engine(model, context=context.moderngl if index % 2 else None) as engine:
                engine.run(sample)

        faults += watch("engines", engines, open_and_close, context)
        if leaked := gl_objects(context) - before:
            faults.append(f"{leaked} GL objects outlived their engines")
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--engines", type=int, default=500)
    sys.exit("\n".join(soak(**vars(parser.parse_args()))) or print("\nNothing piled up."))
