"""Puts the pool of native/pool.cpp under a framework's own allocator, in place of cudaMalloc."""

from __future__ import annotations

import ctypes
import importlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from . import _library
from ._library import Error, c, device_ordinal
from ._lookups import number_of

Framework = Literal["cupy", "numba", "torch"]

_lock = threading.Lock()
_attached: set[str] = set()


@dataclass(frozen=True)
class PoolUsage:
    """In bytes. What a framework keeps in its own cache counts as used."""

    used: int
    reserved: int


def _require_entry_hooks() -> None:
    """A free waits for its context, which is safe only if every graph capture is seen."""
    state = _library.State()
    c.mlc_state_get(state)
    if state.driver_path is not None and not state.hooks & _library.HOOKS_BISTRO:
        why = f" ({state.reason.decode(errors='replace')})" if state.reason else ""
        raise Error(f"the pool needs hook mode bistro, not {state.mode.decode()}{why}")


def use_pool(framework: Framework) -> None:
    """Makes a framework take its device memory from memlocus's pool, from now on.

    It covers all threads and devices, and creates no CUDA context. Older arrays stay valid.
    """
    number_of(framework, get_args(Framework), "framework")
    _require_entry_hooks()
    with _lock:
        if framework not in _attached:
            importlib.import_module(f"._{framework}", __package__).attach()
            _attached.add(framework)


def pool_usage(device: int = 0) -> PoolUsage:
    """What the pool of `use_pool` holds on a device, for all frameworks together."""
    used, reserved = ctypes.c_size_t(), ctypes.c_size_t()
    c.mlc_python_usage(device_ordinal(device), used, reserved)
    return PoolUsage(used.value, reserved.value)


def allocate(size: int, enter_context: Callable[[], object] | None = None) -> int | None:
    """None if the pool cannot serve this. The caller then asks CUDA, whose errors it knows."""
    if not 0 < size < 1 << 63:
        return None
    block = ctypes.c_void_p()
    if c.mlc_python_allocate(size, block) == _library.ERR_NO_CONTEXT and enter_context:
        enter_context()
        c.mlc_python_allocate(size, block)
    return block.value
