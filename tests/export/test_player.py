"""The C player, on hand-written Plans."""

from dataclasses import replace

import numpy as np
import pytest

from glcnn.export.folder import write_folder
from glcnn.export.sample import Sample
from glcnn.export.writer import bundle_files
from glcnn.plan.bundle import Bundle, read_bundle
from glcnn.plan.ingest import can_ingest, ingest
from glcnn.plan.plan import Check
from glcnn.runtime import Player
from tests.export.building import SANITIZE, STRICT, checked_outputs, needs, shell
from tests.runtime.plans import layered_plan, scaling_plan

pytestmark = needs("make", "cc")
ABOUT = {"model": "test", "kind": "network", "labels": [], "terms": None, "host_nodes": [], "inputs": [], "outputs": []}
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 6, 10, 3), np.uint8)
PLANES = PIXELS.transpose(0, 3, 1, 2) / np.float32(255)


def write(folder, plan, given, expected, error=1e-6, source="texture"):
    files = {"sample/input0.bin": given.tobytes(), "sample/expected0.bin": expected.astype("f4").tobytes()}
    ingests = {0: ingest(plan, plan.inputs[0], source)} if can_ingest(plan.inputs[0]) else {}
    write_folder(folder, bundle_files(Bundle(plan, ABOUT, ingests), Sample(files, [(error, 0.0, 0.0, 0.0)])))
    return folder


def pixel_plan(dialect="es100"):
    plan = scaling_plan(PLANES.shape, encoding="pixels")
    return replace(plan, dialect=dialect)


@pytest.mark.parametrize(
    ("format", "encoding"),
    [
        ("rgba32f", "float"),
        ("rgba32ui", "float"),
        ("rgba16f", "float"),
        ("rgba16ui", "float"),
        ("rgba8", "byte"),
        ("rgba8", "word"),
    ],
)
def test_it_agrees_with_the_python_player(context, tmp_path, format, encoding):
    x = np.random.default_rng(0).random((5, 13, 3, 7), np.float32) ** 8  # down to fp16's subnormals
    x = x if format == "rgba8" else x * np.resize(np.float32([1, -900]), 7)
    plan = scaling_plan(x.shape, 1, format, encoding, columns=2, textures=2, radix=8)
    played = checked_outputs(write(tmp_path, plan, x, x, error=0.01), es2=format == "rgba8")
    with Player(context, read_bundle(tmp_path).plan) as player:
        np.testing.assert_allclose(played, player.run([x])[0].ravel(), rtol=2e-7)


def test_layers_under_the_sanitizers(tmp_path):
    x = np.random.default_rng(0).random((1, 4, 5, 8), np.float32)
    checked_outputs(write(tmp_path, layered_plan(5, 8), x, 6 * x + (np.arange(8) >= 4)), flags=SANITIZE)


def test_a_wrong_result_fails_and_so_does_an_overflow(tmp_path):
    write(tmp_path, pixel_plan(), PIXELS, PLANES * 1.001, error=1e-4)
    assert "FAIL" in shell(tmp_path, "make check CFLAGS=-O0", succeeds=False)
    write(tmp_path, replace(pixel_plan(), checks=[Check("conv 3", 1, (0, 0, 2, 2))]), PIXELS, PLANES)
    assert "overflow in layer conv 3" in shell(tmp_path, "make check CFLAGS=-O0", succeeds=False)


@pytest.mark.parametrize("dialect", ["es100", "es300"])
def test_a_turned_camera_frame_through_an_egl_image(tmp_path, dialect):
    write(tmp_path, pixel_plan(dialect), PIXELS, PLANES, source="camera")
    assert "through an EGL image" in shell(tmp_path, "make check CFLAGS=-O0", es2=dialect == "es100")


@pytest.mark.parametrize("dialect", ["es100", "es300"])
def test_nv21_against_pillow(tmp_path, dialect):
    from PIL import Image

    planes = np.random.default_rng(1).integers(0, 256, (9, 10), np.uint8)
    vu = planes[6:].reshape(3, 5, 2).repeat(2, 0).repeat(2, 1)
    rgb = Image.frombytes("YCbCr", (10, 6), np.dstack([planes[:6], vu[..., ::-1]]).tobytes()).convert("RGB")
    write(tmp_path, pixel_plan(dialect), planes, np.asarray(rgb).transpose(2, 0, 1) / 255, 0.01, "nv21")
    checked_outputs(tmp_path, es2=dialect == "es100")


APPLICATION = r"""
#include <GLES2/gl2.h>
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include "headless.h"

int main(void) {
    unsigned char *rgb = (unsigned char *)load_sample("input", 0, 180), texel[4];
    float out[180];
    GLint viewport[4], bound;
    GLuint texture, framebuffer;
    glcnn *net;
    int life, i;
    for (life = 0; life < 2; life++) {
        open_context();
        assert(glcnn_create(&glcnn_model, glcnn_from_folder, "nowhere", &net) == GLCNN_BAD_FILE);
        assert(glcnn_run(net) == GLCNN_BAD_ARGUMENT);
        glcnn_destroy(net);
        glGenTextures(1, &texture);
        glBindTexture(GL_TEXTURE_2D, texture);
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_S, GL_CLAMP_TO_EDGE);
        glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_WRAP_T, GL_CLAMP_TO_EDGE);
        glPixelStorei(GL_UNPACK_ALIGNMENT, 2);
        glTexImage2D(GL_TEXTURE_2D, 0, GL_RGB, 10, 6, 0, GL_RGB, GL_UNSIGNED_BYTE, rgb);
        glGenFramebuffers(1, &framebuffer);
        glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
        glEnable(GL_BLEND);
        glBlendFunc(GL_ZERO, GL_ZERO);
        glColorMask(0, 1, 0, 1);
        glViewport(1, 2, 3, 4);

        assert(!glcnn_create(&glcnn_model, glcnn_compiled_in, glcnn_model_files, &net));
        assert(glcnn_set_floats(net, 0, out) == GLCNN_BAD_ARGUMENT && glcnn_read(net, 1, out) == GLCNN_BAD_ARGUMENT);
        assert(!glcnn_set_texture(net, 0, texture, NULL) && !glcnn_run(net) && !glcnn_read(net, 0, out));
        for (i = 0; i < 180; i++) assert(fabs(out[i] * 255 - rgb[i % 60 * 3 + i / 60]) < 0.01);

        glGetIntegerv(GL_VIEWPORT, viewport);
        glGetIntegerv(GL_FRAMEBUFFER_BINDING, &bound);
        assert(viewport[3] == 4 && bound == (GLint)framebuffer);
        assert(glIsEnabled(GL_BLEND) && !glIsEnabled(GL_SCISSOR_TEST));
        glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, glcnn_output_texture(net, 0, 0), 0);
        glReadPixels(1, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, texel);
        assert(texel[0] == rgb[3] && !glGetError());

        close_context();
        assert(glcnn_run(net) == GLCNN_CONTEXT_LOST);
        glcnn_abandon(net);
    }
    free(rgb);
    return 0;
}
"""


@needs("g++")
@pytest.mark.parametrize("dialect", ["es100", "es300"])
def test_inside_a_cpp_application_that_loses_its_context(tmp_path, dialect):
    write(tmp_path, pixel_plan(dialect), PIXELS, PLANES)
    (tmp_path / "application.c").write_text(APPLICATION)
    sources = "application.c headless.c glcnn*.c model*.c"
    shell(tmp_path, f"g++ -x c++ {STRICT} {SANITIZE} -I. {sources} -lEGL -lGLESv2 && ./a.out", es2=dialect == "es100")
    shell(tmp_path, f"g++ -x c++ {STRICT} -fsyntax-only check.c example.c")


@needs("arm-linux-gnueabihf-gcc", "size")
@pytest.mark.parametrize("dialect", ["es100", "es300"])
def test_it_cross_compiles_for_arm_in_under_50_kb(tmp_path, dialect):
    write(tmp_path, pixel_plan(dialect), PIXELS, PLANES)
    flags = f"-O2 -std=c99 {STRICT} -idirafter /usr/include"
    shell(tmp_path, f"make library CC=arm-linux-gnueabihf-gcc AR=arm-linux-gnueabihf-ar CFLAGS='{flags}'")
    assert (tmp_path / "build" / "glcnn.o").read_bytes()[18] == 40  # ELF's number for 32-bit Arm
    assert int(shell(tmp_path, "size -t build/glcnn*.o").splitlines()[-1].split()[0]) < 50_000


@needs("cmake")
def test_cmake_builds_it_from_a_path_with_spaces(tmp_path):
    write(tmp_path / "my bundle", pixel_plan(), PIXELS, PLANES)
    shell(tmp_path, "cmake -S 'my bundle' -B out && cmake --build out --target check && cd out && ctest")
