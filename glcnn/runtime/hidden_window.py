"""A context in a hidden GLFW window, for systems with no EGL."""

import sys
import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from glcnn.errors import DeviceError


class HiddenWindow:
    platform = "GLFW window"

    def __init__(self, desktop: bool) -> None:
        if sys.platform == "darwin" and threading.current_thread() is not threading.main_thread():
            raise DeviceError("macOS opens windows on the main thread only; create the Engine there")
        try:
            import glfw
        except ImportError as error:
            raise DeviceError("the glfw package cannot be loaded") from error
        self._glfw: Any = glfw
        core = {glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE, glfw.OPENGL_FORWARD_COMPAT: True}
        kinds = [
            {glfw.CLIENT_API: glfw.OPENGL_ES_API, glfw.CONTEXT_VERSION_MAJOR: 3},
            {glfw.CONTEXT_VERSION_MAJOR: 3, glfw.CONTEXT_VERSION_MINOR: 3, **core},
            {glfw.CLIENT_API: glfw.OPENGL_ES_API, glfw.CONTEXT_VERSION_MAJOR: 2},
        ]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", glfw.GLFWError)
            if not glfw.init():
                raise DeviceError("GLFW finds no display")
            for hints in kinds[1:2] if desktop else kinds:
                for hint, value in {glfw.VISIBLE: False, **hints}.items():
                    glfw.window_hint(hint, value)
                self._window = glfw.create_window(1, 1, "glcnn", None, None)
                glfw.default_window_hints()
                if self._window:
                    return
        raise DeviceError("GLFW gets neither OpenGL ES nor OpenGL 3.3")

    def load(self, name: str) -> int:
        return self._glfw.get_proc_address(name) or 0

    def make_current(self) -> Callable[[], object]:
        restore = partial(self._glfw.make_context_current, self._glfw.get_current_context() or None)
        self._glfw.make_context_current(self._window)
        return restore

    def destroy(self) -> None:
        self._glfw.destroy_window(self._window)
