"""The soak and the fuzz run, each in a process of its own: one counts its resources, and the other may kill it."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("script", ["soak", "fuzz"])
def test_script_passes(script):
    subprocess.run([sys.executable, "-m", f"scripts.{script}"], cwd=Path(__file__).parents[2], check=True, timeout=1200)
