"""numba's compiler, with a disk cache whose faults cost time only."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def jit(function: Function) -> Function:
    """Compiles on first use. The function releases the GIL, checks no division, and must never meet a NaN."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"nnan", "nsz", "reassoc"})(function)
    # What cache=True does, except that it raises at import where no folder is writable.
    with contextlib.suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(Function, compiled)
