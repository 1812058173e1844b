"""Trains a small network with its tensors in memlocus's pool, and prints the loss of each step.

Usage: torch_pool.py [/path/to/libmemlocus.so]

Without the library it uses PyTorch's own allocator, and prints the same.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any

import torch


@functools.cache
def allocator(library: str) -> Any:
    """Cached, because it must outlive every tensor that it has served."""
    return torch.cuda.memory.CUDAPluggableAllocator(library, "mlc_torch_alloc", "mlc_torch_free")


@contextlib.contextmanager
def memlocus_pool(library: str) -> Iterator[None]:
    """Within this, PyTorch's own allocator gets this thread's segments from memlocus."""
    pool = torch.cuda.MemPool(allocator(library).allocator())
    # Otherwise backward passes run on other threads, which the pool does not serve.
    with torch.cuda.use_mem_pool(pool), torch.autograd.set_multithreading_enabled(False):
        yield


def train(steps: int = 8) -> list[float]:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # makes cuBLAS repeat its results
    torch.manual_seed(1)
    model = torch.nn.Sequential(
        torch.nn.Linear(64, 512), torch.nn.Tanh(), torch.nn.Linear(512, 8)
    ).cuda()
    losses = []
    for step in range(steps):
        inputs = torch.randn(500 + 700 * step, 64).cuda()
        loss = torch.nn.functional.mse_loss(model(inputs), inputs[:, :8])
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for weights in model.parameters():
                weights -= 0.1 * weights.grad
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    with memlocus_pool(sys.argv[1]) if sys.argv[1:] else contextlib.nullcontext():
        for value in train():
            print("loss", value)
