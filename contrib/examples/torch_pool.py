"""Trains a small network with its tensors in memlocus's pool, and prints the loss of each step.

Usage: torch_pool.py [/path/to/libmemlocus.so]

Without the library it uses PyTorch's own allocator, and prints the same.
"""

import os
import sys

import torch


def use_memlocus(library: str) -> None:
    """This must come before the first tensor on the GPU."""
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        library, "mlc_torch_alloc", "mlc_torch_free"
    )
    torch.cuda.memory.change_current_allocator(allocator)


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
    if len(sys.argv) > 1:
        use_memlocus(sys.argv[1])
    for value in train():
        print("loss", value)
