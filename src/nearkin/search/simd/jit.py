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
from numba.core.compiler import CompileResult

from nearkin.search.simd import processor

Function = TypeVar("Function", bound=Callable[..., Any])

_SEARCH = Path(__file__).parents[1]
_DIGEST_BYTES = 32  # A file begins with the SHA-256 of the rest.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code for later runs."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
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


class _Cache(caching.NullCache):
    """A cache in Numba's folders, with each file named after everything that went into its code.

    Numba's own index looks only at the kernel's file, so it misses an edited callee, and two
    processes that compile at once can file their code under each other's signatures. It also runs
    damaged code, and will not read a folder that it cannot write.
    """

    def __init__(self, function: Callable) -> None:
        self._function, self._source = function, function.__code__.co_filename

    def load_overload(self, signature: object, context: Any) -> Any:
        name = self._name(signature, context.codegen())
        for folder in self._folders():
            with contextlib.suppress(OSError):
                saved = Path(folder, name).read_bytes()
                if saved[:_DIGEST_BYTES] == hashlib.sha256(code := saved[_DIGEST_BYTES:]).digest():
                    # Numba would load its whole compiler first, which takes longer than a small
                    # fit. Code that does not allocate needs none of it.
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: object, compiled: Any) -> None:
        code, name = serialize.dumps(compiled._reduce()), self._name(signature, compiled.codegen)
        for folder in map(Path, self._folders()):
            with contextlib.suppress(OSError):  # If all fail, the next run has to compile too.
                folder.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{uuid.uuid4().hex}.part"
                draft.write_bytes(hashlib.sha256(code).digest() + code)
                draft.replace(folder / name)
                return

    def _folders(self) -> Iterator[str]:
        """The one that Numba would write to, if any; then those where an image may hold code."""
        with contextlib.suppress(RuntimeError):
            yield caching.CompileResultCacheImpl(self._function).locator.get_cache_path()
        chosen = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []
        for kind in chosen or [caching.InTreeCacheLocator, caching.UserWideCacheLocator]:
            yield kind(self._function, self._source).get_cache_path()

    def _name(self, signature: object, codegen: Any) -> str:
        inputs = (
            [_fingerprint(folder) for folder in (_SEARCH, Path(self._source).parent)],
            (self._function.__module__, signature),
            (codegen.magic_tuple(), processor.DOTPROD),
            (numba.__version__, sys.version, config.BOUNDSCHECK),
        )
        digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]
        return f"{self._function.__name__}-{digest}.nbc"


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
