"""The --shape option."""

from typing import Annotated

from typer import Option

from glcnn.errors import InputError

ShapeOption = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="1,3,H,W",
        help="The frame, for a model that takes pictures; otherwise the input's shape, once for each input. "
        "Default: the model's own size, or 1,3,480,640.",
    ),
]


def parse_shapes(texts: list[str] | None) -> list[tuple[int, ...]]:
    try:
        return [tuple(int(length) for length in text.split(",")) for text in texts or ()]
    except ValueError as error:
        raise InputError(
            f"--shape takes whole numbers and commas, such as 1,3,480,640, not {' '.join(texts or ())}"
        ) from error
