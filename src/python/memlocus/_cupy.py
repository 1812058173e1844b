"""CuPy gets a MemoryPool of its own kind, whose memory comes from ours."""

from __future__ import annotations

from typing import Any

import cupy

from ._library import c
from ._pool import allocate


class _Block:
    """CuPy drops a block only to give memory back, so the pool keeps nothing spare."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.free = c.mlc_python_free  # at exit, the module's names may go before the block

    def __del__(self) -> None:
        self.free(self.address, 0)


# Up to CuPy 14.0 a pool owns the memory of its arrays, so the one that we replace must stay.
_former_pool = cupy.get_default_memory_pool()


class _Pool(cupy.cuda.MemoryPool):  # type: ignore[misc]
    def free_all_blocks(self, stream: object = None) -> None:
        _former_pool.free_all_blocks(stream)
        super().free_all_blocks(stream)
        c.mlc_python_give_back(cupy.cuda.get_device_id())


def _enter_context() -> None:
    """The runtime makes its context current in a thread's first call that needs one."""
    cupy.cuda.runtime.free(0)


def _malloc(size: int) -> Any:
    address = allocate(size, _enter_context)
    device = cupy.cuda.get_device_id()
    if address is not None:
        memory = cupy.cuda.UnownedMemory(address, size, _Block(address), device)
    else:
        try:
            memory = cupy.cuda.Memory(size)
        except cupy.cuda.runtime.CUDARuntimeError:
            _former_pool.free_all_blocks()
            c.mlc_python_give_back(device)
            raise  # CuPy empties its own cache, and tries again
    return cupy.cuda.MemoryPointer(memory, 0)


def _has_started() -> bool:
    """Asking a pool for its limit would start CUDA."""
    try:
        cupy.cuda.driver.ctxGetCurrent()
    except RuntimeError:
        return False
    return True


_pool = _Pool(_malloc)


def attach() -> None:
    if cupy.get_default_memory_pool() is _former_pool and _has_started():
        _pool.set_limit(size=_former_pool.get_limit())
    cupy.cuda.set_allocator(_pool.malloc)
    # Programs read the statistics from get_default_memory_pool(), which has no setter.
    cupy._default_memory_pool = _pool
