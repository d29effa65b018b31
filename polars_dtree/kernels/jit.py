"""How functions are compiled and cached."""

from __future__ import annotations

import functools
import gc
import hashlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher

from polars_dtree.kernels.pipelines import HelperCompiler, KernelCompiler

Params = ParamSpec("Params")
Result = TypeVar("Result")

# Without Numba's runtime nothing is reference-counted, so passing a tuple of arrays is cheap.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_compiling = threading.RLock()


class _Helper(CPUDispatcher):
    """Compiles once for each list of types, where Numba would for each constant argument."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options = {**_OPTIONS, "no_cpython_wrapper": True, **options}
        super().__init__(function, targetoptions=options, pipeline_class=HelperCompiler)

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def helper(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """A function that only kernels call."""
    return _Helper(function, forceinline=False)  # Unless told, it would do as its first caller.


def inline(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """A helper that is always merged into its caller's loop."""
    return _Helper(function, forceinline=True)


def summing(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """A helper whose sums may be reordered, so that they vectorise."""
    return _Helper(function, forceinline=False, fastmath={"reassoc"})


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper as plain Python, so that NumPy can apply the same formula to whole arrays."""
    return function.py_func  # type: ignore[attr-defined]


class kernel(Generic[Params, Result]):  # noqa: N801
    """A function that Python calls: compiled on first use, for one signature, and cached.

    Numba updates its cache without a lock. That is safe as long as every process writes the
    same single entry, so a second signature is an error.
    """

    def __init__(self, function: Callable[Params, Result]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._compiled: Callable[Params, Result] | None = None

    def __call__(self, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        if self._compiled is None:
            with _compiling, _collector_paused():
                self._compiled = self._compiled or _compile(self._function, args)
        return self._compiled(*args, **kwargs)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes millions of lasting objects, and Python would search them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compile(function: Callable[Params, Result], args: tuple[Any, ...]) -> Callable[Params, Result]:
    # Numba names cache files after the function, and watches only the function's own file.
    function.__qualname__ = f"{function.__name__}_{_build_digest()}"
    signature = tuple(map(numba.typeof, args))
    jit = numba.jit(**_OPTIONS, pipeline_class=KernelCompiler)
    dispatcher = jit(function)
    with event.install_listener("numba:compile", _notice):
        try:
            dispatcher.enable_caching()
            _load_or_repair(dispatcher, signature)
        except (RuntimeError, OSError):  # No folder takes the cache, or the disk is full.
            if not dispatcher.signatures:
                dispatcher = jit(function)
                dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _load_or_repair(dispatcher: CPUDispatcher, signature: tuple[Any, ...]) -> None:
    try:
        dispatcher.compile(signature)
    except numba.core.errors.NumbaError:
        raise
    except Exception:  # noqa: BLE001  # A damaged cache file can fail to unpickle in any way.
        dispatcher.recompile()
        dispatcher.compile(signature)


@functools.cache
def _build_digest() -> str:
    """A hash of all that shapes the machine code."""
    target = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((numba.__version__, numba.config.BOUNDSCHECK, target)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


class _CompileNotice(event.Listener):
    """Says once why the first call is slow."""

    shown = False

    def on_start(self, _: object) -> None:
        if not self.shown:
            self.shown = True
            print(  # noqa: T201
                "polars-dtree is compiling its kernels for this machine. "
                "This takes some seconds, and the result is kept for next time.",
                file=sys.stderr,
                flush=True,
            )

    def on_end(self, _: object) -> None:
        pass


_notice = _CompileNotice()
