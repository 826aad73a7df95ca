"""`glcnn train skyline`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from glcnn.cli.terminal import say

_DATA_HELP = "A folder with images/ and either masks/ or rows.jsonl, or one with such folders train/ and val/."


def train_skyline(
    data: Annotated[Path, Argument(metavar="DATA", help=_DATA_HELP)],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The ONNX file to write.")],
    architecture: Annotated[
        Literal["default", "paper"], Option(help="paper is the patch classifier of skyline-paper.")
    ] = "default",
    steps: Annotated[int | None, Option(min=1, help="Batches, if the time allows. [default: as shipped]")] = None,
    minutes: Annotated[float, Option(help="The time limit.")] = 30,
    extras: Annotated[
        Path | None, Option(metavar="DIR", help="Unlabelled pictures to compose with, in skies/, grounds/, objects/.")
    ] = None,
    terms: Annotated[str | None, Option(help="Credit and terms of use, to store in the model.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32, help="Decides the validation split and all sampling.")] = 0,
) -> None:
    """Train a skyline model on your own photos."""
    from glcnn.training import skyline

    report = skyline.train_skyline(data, output, architecture, steps, minutes, extras, terms, seed)
    if errors := report.validation:
        say(
            f"Row error on {report.validation_photos} validation photos: mean {errors.mean:.2f} px, "
            f"median {errors.median:.2f}, worst {errors.worst:.2f}; nulls in {errors.nulls:.1%} of columns"
        )
    say(f"Wrote {output}: {report.steps} steps, {report.seconds / 60:.1f} min ({report.cpu_seconds / 60:.1f} of CPU)")
