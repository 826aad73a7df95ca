import os
import shutil
import tempfile
from pathlib import Path

import pytest

from glcnn.runtime import Context

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure(config):
    # Set before collection, since a driver reads the place of its shader cache only once.
    folder = os.environ["GLCNN_CACHE"] = tempfile.mkdtemp(prefix="glcnn-cache-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


@pytest.fixture(scope="session")
def context():
    """One real context. With no driver this raises, so the suite fails rather than skips."""
    shared = Context.open()
    yield shared
    shared.close()


@pytest.fixture(autouse=True)
def no_gl_error(context):
    """An Engine has a context of its own, and checks it in every call."""
    with context:
        context.check("starting the test")
    yield
    with context:
        context.check("running the test")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("GLCNN_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no photos and third-party models in {folder}; set GLCNN_DATA")
    return folder
