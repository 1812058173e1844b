"""Numba gets its own memory manager, with cuMemAlloc and cuMemFree replaced."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

from numba import cuda
from numba.cuda.cudadrv import driver

from ._library import Error, c
from ._pool import allocate, pool_usage

# Numba has no cache of its own, so the pool keeps this much for the next arrays.
_SPARE = 256 << 20


def _free(address: int) -> None:
    c.mlc_python_free(address, _SPARE)


def _pointer_to(address: int) -> Any:
    """Numba reaches the driver by NVIDIA's binding or by ctypes. Newer versions have no choice."""
    if getattr(driver, "USE_NV_BINDING", True):
        return driver.binding.CUdeviceptr(address)
    return ctypes.c_size_t(address)


class _Manager(driver.NumbaCUDAMemoryManager):  # type: ignore[misc]
    """It adds no state, so that a manager that is in use can become one."""

    def memalloc(self, size: int) -> Any:
        address = allocate(size)
        if address is None:
            return super().memalloc(size)

        # As with Numba's own: frees are batched, defer_cleanup holds them, and reset makes them.
        allocations, deallocations = self.allocations, self.deallocations

        def finalize() -> None:
            allocations.pop(address, None)
            deallocations.add_item(_free, address, size)

        context, pointer = weakref.proxy(self.context), _pointer_to(address)
        memory = driver.AutoFreePointer(context, pointer, size, finalizer=finalize)
        allocations[address] = memory
        return memory.own()

    def _attempt_allocation(self, allocator: Callable[[], Any]) -> Any:
        """Numba asks the driver for memory of every kind through this."""
        try:
            return super()._attempt_allocation(allocator)
        except driver.CudaAPIError:
            c.mlc_python_give_back(self.context.device.id)
            return allocator()

    def reset(self) -> None:
        super().reset()
        c.mlc_python_give_back(self.context.device.id)

    def get_memory_info(self) -> Any:
        free, total = super().get_memory_info()
        usage = pool_usage(self.context.device.id)
        return cuda.MemoryInfo(free=free + usage.reserved - usage.used, total=total)


def attach() -> None:
    contexts = [device.primary_context for device in driver.driver.devices.values()]
    managers = [context.memory_manager for context in contexts if context is not None]
    for manager in managers:
        if type(manager) not in (driver.NumbaCUDAMemoryManager, _Manager):
            raise Error(f"cannot put Numba on the pool: a context has a {type(manager).__name__}")
    cuda.set_memory_manager(_Manager)
    for manager in managers:
        manager.__class__ = _Manager
