"""How nearkin compiles and caches its kernels. Nothing else calls Numba's decorators.

Kernels are serial, release the GIL and never use fastmath. They run without Numba's memory
runtime, so they cannot allocate, and passing arrays between them costs no reference counting.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, compiler_lock, config, event, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code for later runs."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled._cache = _Cache(function)
    return compiled


def inline(function: Function) -> Function:
    """Compile a small step into each kernel that calls it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def routine(function: Function) -> Function:
    """Compile a longer step once, for kernels to call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


@contextlib.contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call back whenever a kernel is not in the cache and has to be compiled."""

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            callback()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


class _Cache(caching.FunctionCache):
    """Numba's cache, with each file named after everything that went into its code.

    Numba's own index looks only at the kernel's file, so it misses an edited callee, and two
    processes that compile at once can file their code under each other's signatures.
    """

    def _path(self, signature: object, codegen: Any) -> Path:
        folders = Path(__file__).parents[1], Path(self._py_func.__code__.co_filename).parent
        inputs = (
            [_fingerprint(folder) for folder in folders],
            signature,
            codegen.magic_tuple(),
            (numba.__version__, sys.version, config.BOUNDSCHECK),
        )
        digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
        return Path(self.cache_path, f"{self._py_func.__name__}-{digest}.nbc")

    def load_overload(self, signature: object, context: Any) -> Any:
        try:
            saved = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        # Numba would load its whole compiler first, which takes longer than a small fit.
        # Code that does not allocate needs none of it.
        return self._impl.rebuild(context, saved)

    def save_overload(self, signature: object, compiled: Any) -> None:
        if not self._impl.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # A full disk only costs the next run a compile.
            draft.write_bytes(serialize.dumps(self._impl.reduce(compiled)))
            draft.replace(path)


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    _lock = compiler_lock.global_compiler_lock._lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
