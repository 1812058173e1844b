"""GPU arrays through mpi4py. Usage: arrays.py cupy|cupy-async|torch-expandable"""

import os
import sys

import numpy

COUNT = 1 << 20


def with_cupy(asynchronous):
    if os.environ["MLC_GPU"] != "yes":
        import static_runtime

        static_runtime.replace_in_cupy()
    import cupy

    if asynchronous:
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    return cupy.asarray, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize


def with_torch():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    return lambda a: torch.from_numpy(a).cuda(), lambda a: a.cpu().numpy(), torch.cuda.synchronize


def main(library):
    to_gpu, to_host, synchronize = (
        with_torch() if library == "torch-expandable" else with_cupy(library == "cupy-async")
    )
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    peer = 1 - world.rank
    numbers = numpy.arange(COUNT, dtype=numpy.int32)
    sent, received = to_gpu(numbers + world.rank), to_gpu(numpy.zeros_like(numbers))
    synchronize()

    every_second = MPI.INT.Create_vector(COUNT // 2, 1, 2).Commit()
    MPI.Request.Waitall(
        [
            world.Irecv([received, 1, every_second], peer),
            world.Isend([sent, 1, every_second], peer),
        ]
    )
    every_second.Free()
    assert (to_host(received) == numpy.where(numbers % 2, 0, numbers + peer)).all()

    for sender in range(2):
        if world.rank == sender:
            world.Send(sent, peer)
        else:
            world.Recv(received, peer)
    assert (to_host(received) == numbers + peer).all()

    world.Allreduce(sent, received)
    assert (to_host(received) == 2 * numbers + 1).all()
    print("passed with", library)


main(sys.argv[1])
