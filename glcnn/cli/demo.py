"""`glcnn demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from glcnn.cli.options import EngineOptions, with_engine_options
from glcnn.cli.terminal import print_table, say

if TYPE_CHECKING:
    import numpy as np


def scene() -> "tuple[np.ndarray, np.ndarray, dict[str, tuple[int, int, int, int]]]":
    """Four invented marks on a generated landscape: its pixels, its true skyline, and the marks' true boxes."""
    from glcnn.detect.marks import demo_scene
    from glcnn.skyline.scene import generated_scene

    landscape, rows = generated_scene()
    pixels, boxes = demo_scene(landscape)
    return pixels, rows, boxes


@with_engine_options
def demo(
    options: EngineOptions,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where the pictures go.")] = Path("demo"),
) -> None:
    """Find four marks and the skyline in a generated scene, and write pictures."""
    import numpy as np
    from PIL import Image

    from glcnn.detect import Detector
    from glcnn.detect.drawing import draw_boxes, draw_maps
    from glcnn.files import atomic_path, check_output
    from glcnn.skyline import SkylineExtractor
    from glcnn.skyline.overlay import draw_skyline

    check_output(output / "glcnn-demo.png")
    pixels, true_rows, marks = scene()
    with Detector("logos", **options) as detector:
        say(f"Running on {detector.engine.device}, target {detector.engine.target.name}")
        search = detector.search(pixels)
    with SkylineExtractor("skyline", **options) as extractor:
        skyline = extractor.extract(pixels)

    rows = ([it.label, f"{it.score:.2f}", *(f"{side:.0f}" for side in it.box)] for it in search.detections)
    print_table(["label", "score", "x1", "y1", "x2", "y2"], rows)
    say(f"Found {len(marks.keys() & {it.label for it in search.detections})} of the {len(marks)} marks.")
    errors = np.abs(skyline.rows - true_rows)[~np.isnan(skyline.rows)]
    accuracy = f", {errors.mean():.2f} px from the true line on average" if errors.size else ""
    say(f"Found the skyline in {errors.size} of {skyline.width} columns{accuracy}.")

    pictures = {
        "glcnn-demo.png": draw_boxes(draw_skyline(pixels, skyline), search.detections),
        "glcnn-maps.png": draw_maps(draw_boxes(pixels, search.detections), search),
        "glcnn-scene.png": Image.fromarray(pixels),
    }
    for name, picture in pictures.items():
        with atomic_path(output / name) as scratch:
            picture.save(scratch)
    say(f"Wrote {', '.join(str(output / name) for name in pictures)}")
