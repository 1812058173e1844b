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

    It covers all threads and devices, and does not start CUDA. Older arrays stay valid.
    """
    number_of(framework, get_args(Framework), "framework")
    _require_entry_hooks()
    with _lock:
        importlib.import_module(f"._{framework}", __package__).attach()


def pool_usage(device: int | None = None) -> PoolUsage:
    """What the pool of `use_pool` holds for all frameworks, on one device or on all."""
    used, reserved = ctypes.c_size_t(), ctypes.c_size_t()
    c.mlc_python_usage(-1 if device is None else device_ordinal(device), used, reserved)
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
