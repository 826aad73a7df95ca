"""Headless contexts through EGL's surfaceless, device and GBM platforms."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_ulong, c_void_p
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from glcnn.errors import DeviceError

_NONE = 0x3038
_EXTENSIONS = 0x3055
_DRAW, _READ = 0x3059, 0x305A
_SURFACE_TYPE, _RENDERABLE_TYPE = 0x3033, 0x3040
_PBUFFER_BIT, _ES2_BIT, _OPENGL_BIT = 0x01, 0x04, 0x08
_WIDTH, _HEIGHT = 0x3057, 0x3056
_ES_API, _OPENGL_API = 0x30A0, 0x30A2
_MAJOR, _MINOR = 0x3098, 0x30FB
_RESET_STRATEGY, _LOSE_CONTEXT = 0x3138, 0x31BF
_PLATFORM_DEVICE, _PLATFORM_GBM, _PLATFORM_SURFACELESS = 0x313F, 0x31D7, 0x31DD
_DRM_RENDER_NODE = 0x3377

_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "BindAPI": (c_int, c_int),
    "ChooseConfig": (c_int, _P, _P, _P, c_int, POINTER(c_int)),
    "CreateContext": (_P, _P, _P, _P, _P),
    "CreatePbufferSurface": (_P, _P, _P, _P),
    "DestroyContext": (c_int, _P, _P),
    "DestroySurface": (c_int, _P, _P),
    "GetCurrentContext": (_P,),
    "GetCurrentDisplay": (_P,),
    "GetCurrentSurface": (_P, c_int),
    "GetDisplay": (_P, _P),
    "GetError": (c_int,),
    "GetPlatformDisplayEXT": (_P, c_int, _P, _P),
    "Initialize": (c_int, _P, _P, _P),
    "MakeCurrent": (c_int, _P, _P, _P, _P),
    "QueryAPI": (c_int,),
    "QueryDeviceStringEXT": (c_char_p, _P, c_int),
    "QueryDevicesEXT": (c_int, c_int, _P, POINTER(c_int)),
    "QueryString": (c_char_p, _P, c_int),
}


class _Library:
    def __init__(self) -> None:
        try:
            self._egl = ctypes.CDLL("libEGL.so.1")
        except OSError as error:
            raise DeviceError("libEGL.so.1 is not installed") from error
        self._egl.eglGetProcAddress.restype = c_void_p

    def address(self, name: str) -> int:
        return self._egl.eglGetProcAddress(name.encode()) or 0

    def __getattr__(self, name: str) -> Any:
        # Before EGL 1.5, eglGetProcAddress need only know extensions.
        exported = getattr(self._egl, "egl" + name, None)
        address = ctypes.cast(exported, c_void_p).value if exported else self.address("egl" + name)
        function = ctypes.CFUNCTYPE(*_SIGNATURES[name])(address or 0)
        setattr(self, name, function)
        return function


library = cache(_Library)


def current_context() -> int | None:
    try:
        return library().GetCurrentContext()
    except DeviceError:
        return None


def _integers(*values: int) -> ctypes.Array[c_int]:
    return (c_int * (len(values) + 1))(*values, _NONE)


def _words(text: bytes | None) -> list[str]:
    return (text or b"").decode().split()


@dataclass(frozen=True)
class Route:
    """One way to reach a GPU."""

    platform: str
    display: Callable[[], int | None]


@cache
def _gbm_device(node: Path, process: int) -> int | None:
    """Open for the life of the process, like the display that is made from it."""
    try:
        create = ctypes.CDLL("libgbm.so.1").gbm_create_device
        create.restype = c_void_p
        return create(os.open(node, os.O_RDWR))
    except OSError as error:
        raise DeviceError(str(error)) from error


def gbm_route(node: Path) -> Route:
    def display() -> int | None:
        device = _gbm_device(node, os.getpid())
        return device and library().GetPlatformDisplayEXT(_PLATFORM_GBM, device, None)

    return Route("GBM", display)


def adapters() -> list[list[Route]]:
    """The routes to each GPU, hardware first."""
    egl = library()
    client = _words(egl.QueryString(None, _EXTENSIONS))
    has_gbm = bool({"EGL_KHR_platform_gbm", "EGL_MESA_platform_gbm"} & set(client))
    hardware: list[list[Route]] = []
    software: list[Route] = []
    if "EGL_EXT_platform_device" in client:
        handles, count = (c_void_p * 64)(), c_int()
        egl.QueryDevicesEXT(len(handles), handles, byref(count))
        for handle in handles[: count.value]:
            extensions = _words(egl.QueryDeviceStringEXT(handle, _EXTENSIONS))
            routes = [Route("device", partial(egl.GetPlatformDisplayEXT, _PLATFORM_DEVICE, handle, None))]
            if "EGL_MESA_device_software" in extensions:
                software += routes
                continue
            if has_gbm and "EGL_EXT_device_drm_render_node" in extensions:
                routes += [gbm_route(Path(n)) for n in _words(egl.QueryDeviceStringEXT(handle, _DRM_RENDER_NODE))]
            hardware.append(routes)
    elif has_gbm:
        hardware = [[gbm_route(node)] for node in sorted(Path("/dev/dri").glob("renderD*"))]
    default = [Route("default", partial(egl.GetDisplay, None))]
    if "EGL_MESA_platform_surfaceless" in client:
        default = [Route("surfaceless", partial(egl.GetPlatformDisplayEXT, _PLATFORM_SURFACELESS, None, None))]
    # The default display is the first GPU where there is one, and may be a GPU that is not enumerated.
    if not hardware:
        return [default + software]
    return [hardware[0] + default, *hardware[1:], *([software] if software else [])]


# Displays are never terminated: the application may be using the same one.
_initialised_by: dict[int, int] = {}


def _skip_inherited_exit_handlers() -> None:
    """Mesa's handler joins threads that a forked child does not have, which hangs or crashes its `sys.exit`."""
    libc = ctypes.CDLL(None)
    if _initialised_by and hasattr(libc, "on_exit"):
        # The last registered runs first, and all run after Python's own.
        libc.on_exit(libc._exit, None)
        libc["__cxa_atexit"](libc.fflush, None, None)


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_skip_inherited_exit_handlers)


def _initialise(route: Route) -> int:
    egl, display = library(), route.display()
    if display and _initialised_by.get(display, os.getpid()) != os.getpid():
        # The driver's threads stayed behind in the parent, so a draw would wait for ever.
        raise DeviceError("this process was forked while the display was in use; use the 'spawn' start method")
    if not display or not egl.Initialize(display, None, None):
        raise DeviceError(f"no driver answers on EGL's {route.platform} platform")
    _initialised_by[display] = os.getpid()
    return display


def _set_glx_aside() -> Callable[[], object] | None:
    """A thread cannot have a GLX and an EGL context at once. Returns how to take the GLX one back."""
    try:
        glx = ctypes.CDLL("libGLX.so.0", mode=os.RTLD_NOLOAD)
    except OSError:
        return None
    glx.glXGetCurrentContext.restype = glx.glXGetCurrentDisplay.restype = c_void_p
    glx.glXGetCurrentDrawable.restype = glx.glXGetCurrentReadDrawable.restype = c_ulong
    context, display = glx.glXGetCurrentContext(), c_void_p(glx.glXGetCurrentDisplay())
    if not context:
        return None
    drawables = c_ulong(glx.glXGetCurrentDrawable()), c_ulong(glx.glXGetCurrentReadDrawable())
    glx.glXMakeContextCurrent(display, c_ulong(0), c_ulong(0), None)
    return partial(glx.glXMakeContextCurrent, display, *drawables, c_void_p(context))


class EglContext:
    def __init__(self, route: Route, desktop: bool) -> None:
        egl = self._egl = library()
        self.platform = f"EGL {route.platform}"
        self._display = _initialise(route)
        extensions = _words(egl.QueryString(self._display, _EXTENSIONS))
        surfaceless = "EGL_KHR_surfaceless_context" in extensions
        wanted = (
            _RENDERABLE_TYPE,
            _OPENGL_BIT if desktop else _ES2_BIT,
            _SURFACE_TYPE,
            0 if surfaceless else _PBUFFER_BIT,
        )
        config, count = c_void_p(), c_int()
        egl.ChooseConfig(self._display, _integers(*wanted), byref(config), 1, byref(count))
        versions: list[tuple[int, ...]] = [(_MAJOR, 3, _MINOR, 3)] if desktop else [(_MAJOR, 3), (_MAJOR, 2)]
        if not desktop and "EGL_EXT_create_context_robustness" in extensions:
            # Without this, a driver hides a reset and later reads return garbage.
            versions = [(*v, *extra) for v in versions for extra in ((_RESET_STRATEGY, _LOSE_CONTEXT), ())]
        self._context = self._create(config, versions, desktop) if count.value else None
        if not self._context:
            raise DeviceError(f"{self.platform} offers no {'OpenGL 3.3' if desktop else 'OpenGL ES 2.0'} context")
        self._surface = None
        if not surfaceless:
            self._surface = egl.CreatePbufferSurface(self._display, config, _integers(_WIDTH, 1, _HEIGHT, 1))

    def _create(self, config: c_void_p, choices: Sequence[tuple[int, ...]], desktop: bool) -> int | None:
        egl = self._egl
        previous = egl.QueryAPI()
        egl.BindAPI(_OPENGL_API if desktop else _ES_API)
        contexts = (egl.CreateContext(self._display, config, None, _integers(*choice)) for choice in choices)
        context = next(filter(None, contexts), None)
        egl.BindAPI(previous)
        return context

    def load(self, name: str) -> int:
        return self._egl.address(name) or _exported_by_gles(name)

    def make_current(self) -> Callable[[], object]:
        """Returns how to give the thread back what it had."""
        egl = self._egl
        ours = self._display, self._surface, self._surface, self._context
        restore = partial(egl.MakeCurrent, self._display, None, None, None)
        if previous := egl.GetCurrentContext():
            surfaces = egl.GetCurrentSurface(_DRAW), egl.GetCurrentSurface(_READ)
            restore = partial(egl.MakeCurrent, egl.GetCurrentDisplay(), *surfaces, previous)
        if egl.MakeCurrent(*ours):
            return restore
        code = egl.GetError()
        if take_back := _set_glx_aside():
            if egl.MakeCurrent(*ours):
                return lambda: (restore(), take_back())
            take_back()
        raise DeviceError(f"the GL context was lost (EGL error {code:#x}); open a new Engine")

    def destroy(self) -> None:
        self._egl.DestroyContext(self._display, self._context)
        if self._surface:
            self._egl.DestroySurface(self._display, self._surface)


def _exported_by_gles(name: str) -> int:
    try:
        return ctypes.cast(getattr(ctypes.CDLL("libGLESv2.so.2"), name), c_void_p).value or 0
    except (OSError, AttributeError):
        return 0
