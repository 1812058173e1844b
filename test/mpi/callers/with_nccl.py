"""MPI and NCCL in one process, on the same buffers, and each while the other is waiting."""

import ctypes
import importlib.util
import os
from ctypes import byref, c_size_t, c_void_p

import cupy
from mpi4py import MPI

COUNT = 1 << 20
INT32, SUM = 2, 0
world = MPI.COMM_WORLD
peer = 1 - world.rank

# NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
os.environ.update(NCCL_HOSTID=f"host{world.rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
(package,) = importlib.util.find_spec("nvidia.nccl").submodule_search_locations
nccl = ctypes.CDLL(f"{package}/lib/libnccl.so.2")


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_byte * 128),)


def call(name, *arguments):
    assert getattr(nccl, name)(*arguments) == 0, name


def from_nccl():
    address = c_void_p()
    call("ncclMemAlloc", byref(address), c_size_t(4 * COUNT))
    memory = cupy.cuda.UnownedMemory(address.value, 4 * COUNT, None, 0)
    return cupy.ndarray(COUNT, cupy.int32, cupy.cuda.MemoryPointer(memory, 0))


def start_sum(terms, sums):
    addresses = c_void_p(terms.data.ptr), c_void_p(sums.data.ptr)
    call("ncclAllReduce", *addresses, c_size_t(COUNT), INT32, SUM, group, c_void_p(stream.ptr))


numbers = cupy.arange(COUNT, dtype=cupy.int32)
stream = cupy.cuda.Stream(non_blocking=True)
unique, group = UniqueId(), c_void_p()
if world.rank == 0:
    call("ncclGetUniqueId", byref(unique))
world.Bcast([memoryview(unique).cast("B"), MPI.BYTE])
call("ncclCommInitRank", byref(group), 2, unique, world.rank)
every_second = MPI.INT.Create_vector(COUNT // 2, 1, 2).Commit()

for allocate in from_nccl, lambda: cupy.empty(COUNT, cupy.int32):
    terms, by_nccl, by_mpi, received = (allocate() for _ in range(4))
    terms[:] = numbers + world.rank
    received.fill(0)
    cupy.cuda.runtime.deviceSynchronize()
    start_sum(terms, by_nccl)  # NCCL connects its ranks in the first one
    stream.synchronize()

    # Rank 0's kernel waits for rank 1's, which starts only after these calls.
    if world.rank == 0:
        start_sum(terms, by_nccl)
    world.Sendrecv([terms, 1, every_second], peer, recvbuf=[received, 1, every_second])
    world.Allreduce(terms, by_mpi)
    if world.rank == 1:
        start_sum(terms, by_nccl)
    stream.synchronize()

    assert (received == cupy.where(numbers % 2, 0, numbers + peer)).all()
    assert (by_nccl == 2 * numbers + 1).all() and (by_mpi == by_nccl).all()

call("ncclCommDestroy", group)
print("passed nccl")
