"""Sends CuPy and PyTorch buffers between two ranks with mpi4py, and checks what arrives."""

import cupy
import torch
from mpi4py import MPI

COUNT = 1 << 20


def stream_ordered():
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        return cupy.arange(COUNT, dtype=cupy.int32)


def main():
    world = MPI.COMM_WORLD
    buffers = [
        cupy.arange(COUNT, dtype=cupy.int32),
        torch.arange(COUNT, dtype=torch.int32, device="cuda"),
        stream_ordered(),
    ]
    for buffer in buffers:
        buffer *= 1 - world.rank
        torch.cuda.synchronize()
        if world.rank == 0:
            world.Send(buffer, dest=1)
        else:
            world.Recv(buffer, source=0)
            assert cupy.array_equal(cupy.asarray(buffer), cupy.arange(COUNT))
    if world.rank == 1:
        print("delivered")


if __name__ == "__main__":
    main()
