"""Builds and runs a bundle's C."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from glcnn.cache import cache_folder

STRICT = "-Wall -Wextra -pedantic -Werror"
SANITIZE = "-fsanitize=address,undefined -fno-sanitize-recover=all"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {missing}")


def shell(folder, command, es2=False, succeeds=True):
    environment = {
        **os.environ,
        "MESA_SHADER_CACHE_DIR": str(cache_folder() / "shaders"),  # so that both players compile once
        **({"MESA_GLES_VERSION_OVERRIDE": "2.0"} if es2 else {}),
    }
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


def checked_outputs(folder, es2=False, flags="-O0"):
    """Passes `make check`, and returns the C player's outputs end to end."""
    shell(folder, f"make build/check CFLAGS='-std=c99 {STRICT} {flags}' LDFLAGS='{flags}'")
    assert shell(folder, "build/check outputs.bin", es2).endswith("PASS\n")
    return np.fromfile(folder / "outputs.bin", np.float32)
