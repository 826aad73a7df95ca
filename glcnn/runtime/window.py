"""A GLFW window that shows pictures and reports keys."""

import numpy as np
from moderngl import LINEAR
from PIL import Image

from glcnn.plan.plan import Program, Texture
from glcnn.runtime import gl
from glcnn.runtime.context import Context
from glcnn.runtime.hidden_window import HiddenWindow
from glcnn.runtime.resources import AnyTexture

_LARGEST = 1280, 900  # unless the user resizes it
_PICTURE = Program(
    "picture",
    """#version 100
attribute vec2 corner;
varying vec2 at;
void main() {
    at = vec2(0.5, -0.5) * corner + 0.5;
    gl_Position = vec4(corner, 0.0, 1.0);
}""",
    """#version 100
precision mediump float;
uniform sampler2D picture;
varying vec2 at;
void main() { gl_FragColor = texture2D(picture, at); }""",
)


class Window(HiddenWindow):
    """Appears with its first picture. Use it on the main thread, and close it."""

    def __init__(self) -> None:
        super().__init__(desktop=False)
        self._context = Context(self)
        self._texture: AnyTexture | None = None
        self._keys: list[str] = []
        self._glfw.set_char_callback(self._window, lambda _, code: self._keys.append(chr(code).lower()))
        self._glfw.set_key_callback(self._window, self._on_key)

    @property
    def dismissed(self) -> bool:
        """Whether the user has pressed Escape or the close button."""
        return bool(self._glfw.window_should_close(self._window))

    def keys(self, wait: float = 0) -> list[str]:
        """The characters typed since the last call, after waiting up to `wait` seconds for any event."""
        if wait > 0:
            self._glfw.wait_events_timeout(wait)
        else:
            self._glfw.poll_events()
        keys, self._keys = self._keys, []
        return keys

    def show(self, picture: Image.Image, title: str) -> None:
        """Fits an RGB picture into the window, keeping its shape."""
        glfw, context, functions = self._glfw, self._context, self._context.gl
        picture = picture.reduce(-(-max(picture.size) // context.device.target.texture_size))
        resized = self._texture is None or self._texture.size != picture.size
        if resized:
            shrink = min(1, _LARGEST[0] / picture.width, _LARGEST[1] / picture.height)
            glfw.set_window_size(self._window, *(max(1, round(side * shrink)) for side in picture.size))
            glfw.show_window(self._window)
        glfw.set_window_title(self._window, title)
        room = np.array(glfw.get_framebuffer_size(self._window))
        fitted = np.round(np.array(picture.size) * min(room / picture.size)).astype(int)

        with context:
            if self._texture is None or resized:
                context.resources.free(self._texture)
                self._texture = context.resources.texture(Texture(*picture.size, "rgb8"))
                self._texture.filter = LINEAR, LINEAR
            self._texture.write(picture.tobytes())
            self._texture.use(0)
            functions.UseProgram(context.resources.program(_PICTURE).program.glo)
            context.resources.bind_triangle()
            functions.Clear(gl.COLOR_BUFFER_BIT)
            functions.Viewport(*((room - fitted) // 2).tolist(), *fitted.tolist())
            functions.DrawArrays(gl.TRIANGLES, 0, 3)
            context.check("showing a picture")
            glfw.swap_buffers(self._window)

    def close(self) -> None:
        self._context.close()

    def _on_key(self, window: object, key: int, *_: int) -> None:
        if key == self._glfw.KEY_ESCAPE:
            self._glfw.set_window_should_close(window, True)
