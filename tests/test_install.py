"""The package works when it is installed, away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")]


def run(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Of the last commit, so that stray files in the working tree cannot make up for missing ones."""
    folder = tmp_path_factory.mktemp("wheel")
    run("git", "clone", "--quiet", ROOT, folder / "clone")
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, folder / "clone")
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_and_the_terms_of_the_weights(wheel):
    tracked = run("git", "ls-files", "glcnn", "shaders", cwd=wheel.parent / "clone").splitlines()
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    packaged = {name.replace("glcnn/shaders/", "shaders/") for name in names if ".dist-info/" not in name}
    assert packaged == set(tracked)
    assert any(name.endswith("/LICENSE-WEIGHTS") for name in names)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_environment_runs_the_commands(source, wheel, samples):
    run(sys.executable, "-m", "venv", samples / "env")
    run(samples / "env/bin/pip", "install", "--quiet", wheel if source == "wheel" else f"git+{ROOT.as_uri()}")

    def glcnn(arguments):
        return run(samples / "env/bin/glcnn", *arguments.split(), cwd=samples)

    glcnn("demo -o demo")
    assert list((samples / "demo").glob("*.png"))
    assert len(json.loads(glcnn("detect photo.jpg --json"))["detections"]) == 4
    assert any(json.loads(glcnn("skyline photo.jpg --json"))["rows"])
    glcnn("export skyline --target gles3 --shape 1,3,240,320 -o bundle")
    assert list((samples / "bundle").rglob("*.c"))
    assert (samples / "bundle/plan.json").exists()
