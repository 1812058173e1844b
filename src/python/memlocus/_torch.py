"""PyTorch keeps its caching allocator, whose segments come from our pool. See native/torch.cpp."""

from __future__ import annotations

import functools
import os
import re
from typing import Any

import torch

from ._library import Error, c
from ._lookups import query


def _unsuitable_setting() -> str | None:
    if torch.version.cuda is None:
        return "this build has no CUDA"
    cure = "remove that setting, or keep it and use `memlocus run --zero-copy` instead"
    backend = torch.cuda.get_allocator_backend()
    if backend != "native":
        return f"its allocator is {backend}; {cure}"
    for variable in ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"):
        if re.search(r"expandable_segments\s*:\s*True", os.environ.get(variable, "")):
            return f"{variable} asks for expandable segments; {cure}"
    if torch.cuda.memory._snapshot().get("allocator_settings", {}).get("expandable_segments"):
        return f"it is set to expandable segments; {cure}"
    return None


def _count_shared_offsets_from_slabs() -> None:
    """torch.multiprocessing sends an IPC handle, and the storage's offset in its segment.

    The handle opens at the start of the slab, which may hold other segments before this one.
    """
    share = torch.UntypedStorage._share_cuda_
    if hasattr(share, "counts_from_slabs"):
        return

    @functools.wraps(share)
    def share_from_slab(storage: Any) -> tuple[Any, ...]:
        device, handle, size, offset, *rest = share(storage)
        memory = query(storage.data_ptr())
        if "legacy-ipc" in memory.capabilities:
            offset = memory.offset
        return (device, handle, size, offset, *rest)

    share_from_slab.__dict__["counts_from_slabs"] = True
    torch.UntypedStorage._share_cuda_ = share_from_slab


def attach() -> None:
    why_not = _unsuitable_setting() or (c.mlc_python_attach_torch() or b"").decode()
    if why_not:
        raise Error(f"cannot put PyTorch on the pool: {why_not}")
    _count_shared_offsets_from_slabs()
