"""Pictures as people have them, as HxWx3 uint8 RGB arrays the way a viewer shows them."""

import io
import math
import os
import warnings
from collections.abc import Callable

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from glcnn.errors import GlcnnError, InputError

ImageLike = str | os.PathLike[str] | Image.Image | np.ndarray
Size = tuple[int, int]  # height, width

MAX_PIXELS = 160_000_000
# Pillow knows more, but some of the others start outside programs or hold no photos.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".avif", ".jp2"}
)
# By EXIF orientation. ImageOps.exif_transpose would need the tags carried through every conversion below.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(source: ImageLike) -> np.ndarray:
    """Turns the picture upright and lays it on white. The result may be read-only, or `source` itself."""
    return load_reduced(source, lambda height, width: 1.0)[0]


def load_reduced(source: ImageLike, scale: Callable[[int, int], float]) -> tuple[np.ndarray, Size]:
    """For a caller that will shrink a picture by `scale(height, width)`: fewer pixels, and the picture's true size.

    The pixels cover exactly the whole picture, and keep at least twice the resolution that the caller needs.
    A large JPEG is never decoded at full size.
    """
    if isinstance(source, np.ndarray):
        _check_array(source)
        size = source.shape[0], source.shape[1]
        if _reduction(scale(*size)) == 1:
            return np.ascontiguousarray(source), size
        source = Image.fromarray(source)
    if not isinstance(source, str | os.PathLike | Image.Image):
        raise InputError(f"expected a path, a PIL image or an HxWx3 uint8 array, not {type(source).__name__}")
    name = "the image" if isinstance(source, Image.Image) else os.fspath(source)
    try:
        # Pillow warns about damaged metadata, and about sizes that are within the limit here.
        with warnings.catch_warnings(action="ignore"):
            if isinstance(source, Image.Image):
                return _decode(source, name, scale, owned=False)
            with Image.open(source, formats=_FORMATS) as image:
                return _decode(image, name, scale, owned=True)
    except GlcnnError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"{name} is not an image, or not one of {', '.join(_FORMATS)}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{name} is over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise many kinds for a damaged file.
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def _decode(image: Image.Image, name: str, scale: Callable[[int, int], float], owned: bool) -> tuple[np.ndarray, Size]:
    _check_size(name, image.height, image.width)
    if image.format == "TIFF":
        image.load()  # Pillow turns a TIFF upright as it loads.
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    size = (image.width, image.height) if orientation in (5, 6, 7, 8) else (image.height, image.width)
    factor = _reduction(scale(*size))
    reduced = math.ceil(image.width / factor), math.ceil(image.height / factor)
    drafted = image.draft(None, (image.width // factor or 1, image.height // factor or 1)) if owned else None
    rgb = _to_rgb(image, name)
    if factor > 1:
        rgb = rgb.resize(reduced, Image.Resampling.BILINEAR, box=drafted[1] if drafted else None, reducing_gap=1.0)
    return np.asarray(rgb.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else rgb), size


def _to_rgb(image: Image.Image, name: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips these at 255.
        grey = np.asarray(image)
        if grey.dtype.kind == "f" or grey.min() < 0 or grey.max() > 0xFFFF:
            raise InputError(f"{name} holds 32-bit samples, which have no fixed white: save it with 8 or 16 bits")
        clear = grey == image.info.get("transparency", -1)
        image = Image.fromarray(np.where(clear, 255, grey >> 8).astype(np.uint8))
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        inks = io.BytesIO(image.info["icc_profile"])
        return ImageCms.buildTransform(inks, ImageCms.createProfile("sRGB"), "CMYK", "RGB").apply(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _reduction(scale: float) -> int:
    return 2 ** max(0, math.floor(math.log2(0.5 / scale)))


def _check_array(array: np.ndarray) -> None:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        raise InputError(
            f"expected an HxWx3 uint8 array of RGB values from 0 to 255, not {array.dtype} of shape {array.shape}"
        )
    _check_size("the array", array.shape[0], array.shape[1])


def _check_size(name: str, height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise InputError(f"{name} is {width}x{height}; the limit is from 1 to {MAX_PIXELS:,} pixels")
