"""PyTorch keeps its caching allocator, whose segments come from our pool. See native/torch.cpp."""

from __future__ import annotations

import os
import re

import torch

from ._library import Error, c


def _unsuitable_setting() -> str | None:
    if torch.version.cuda is None:
        return "this build has no CUDA"
    cure = "remove that setting, or do without the pool"
    backend = torch.cuda.get_allocator_backend()
    if backend != "native":
        return f"its allocator is {backend}; {cure}"
    for variable in ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"):
        if re.search(r"expandable_segments\s*:\s*True", os.environ.get(variable, "")):
            return f"{variable} asks for expandable segments; {cure}"
    if torch.cuda.memory._snapshot().get("allocator_settings", {}).get("expandable_segments"):
        return f"it is set to expandable segments; {cure}"
    return None


def attach() -> None:
    why_not = _unsuitable_setting() or (c.mlc_python_attach_torch() or b"").decode()
    if why_not:
        raise Error(f"cannot put PyTorch on the pool: {why_not}")
