"""Numba's compiler, with a cache whose faults cost time and never the run."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numba import njit, typeof
from numba.extending import register_jitable


class CompiledFunction:
    """A function with a dispatcher for each signature, which is checked when it is loaded from Numba's cache.

    By itself, `cache=True` raises on a damaged file or a full disk in every later run, and two processes that save at
    once can give two signatures the same file.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options, self._lock = function, options, Lock()
        self.dispatchers: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        # `typeof` would take about 10 µs for each array.
        key = tuple(
            (value.dtype, value.ndim, value.flags.num) if isinstance(value, np.ndarray) else type(value)
            for value in arguments
        )
        with self._lock:
            if key not in self.dispatchers:
                self.dispatchers[key] = self._compile(tuple(map(typeof, arguments)))
        return self.dispatchers[key](*arguments)

    def is_cache_empty(self) -> bool:
        """Return whether Numba has a directory for this function's compiled code, and nothing of it there yet."""
        with suppress(OSError, RuntimeError):
            directory = Path(njit(cache=True)(self._function).stats.cache_path)
            return not any(directory.glob(f"*.{self._function.__name__}-*.nbi"))
        return False

    def _compile(self, signature: tuple[Any, ...]) -> Any:
        if compiled_before := [loaded for loaded in self.dispatchers.values() if signature in loaded.signatures]:
            return compiled_before[0]
        with suppress(OSError, RuntimeError):  # there is no directory that can be written to
            for _ in range(2):
                dispatcher = njit(cache=True, **self._options)(self._function)
                with suppress(Exception):  # damaged data raises many kinds
                    dispatcher.compile(signature)
                if signature in dispatcher.signatures:
                    return dispatcher
                njit(cache=True)(self._function).recompile()  # which empties the function's cache
        return njit(**self._options)(self._function)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit` for a function that Python calls. It is cached, and it releases the interpreter's lock.

    With `_nrt=False` a function may allocate nothing. In return it counts no references to its arrays, which can take a
    fifth of the time of a short function, and it compiles sooner.
    """
    return lambda function: CompiledFunction(function, {"nogil": True, "no_cfunc_wrapper": True, **options})


def compiled_part(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that only compiled code calls. It gets no wrapper for Python, which is slow to compile."""
    return register_jitable(no_cpython_wrapper=True, **options)
