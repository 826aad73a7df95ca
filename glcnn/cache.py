"""Where compiled shaders and tuning choices are kept. Everything in it may be deleted at any time."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """The folder may not exist yet, and may be read-only."""
    return Path(os.environ.get("GLCNN_CACHE") or user_cache_path("glcnn"))
