"""The calls of families.c through mpi4py, on CuPy's arrays.

    calls.py LIBRARY ARGUMENT...

LIBRARY is the C program as a shared library, which takes the arguments, and times, packs and
checks. The memory is malloc (CuPy's own pool), pool (its malloc_async) or vmm (PyTorch's, which
must be set to expandable segments).
"""

import ctypes
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

OUT, IN = 0, 1
PLAIN, DEVICE, PINNED = 0, 1, 2
Step = Callable[[], object]

# CuPy's arrays do not work on the simulated driver, where mpi4py gets bare addresses.
cupy: Any = os.environ.get("MLC_GPU") != "no" and importlib.import_module("cupy")
library = ctypes.CDLL(sys.argv[1])
library.synchronize()  # CUDA starts before MPI, or ob1 would use no IPC at all
torch: Any = any("/vmm/" in word for word in sys.argv) and importlib.import_module("torch")
MPI = importlib.import_module("mpi4py.MPI")
world = MPI.COMM_WORLD
peer = 1 - world.rank


class View(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("count", ctypes.c_int), ("type", ctypes.c_int))


class Binding(ctypes.Structure):
    Call = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int, ctypes.c_int)
    Allocate = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)
    EndCase = ctypes.CFUNCTYPE(None)
    _fields_ = (("call", Call), ("allocate", Allocate), ("end_case", EndCase))


library.foreign_view.restype = View
library.staging.restype = ctypes.c_void_p
# The case's memory, its MPI objects, and the steps of each way.
allocations: list[Any] = []
handles: list[Any] = []
steps_of: dict[int, list[Step]] = {}


def array_at(address: int, size: int) -> Any:
    if not cupy:
        return MPI.buffer.fromaddress(address, size)
    memory = cupy.cuda.UnownedMemory(address, size, None, 0)
    return cupy.ndarray(size, "uint8", cupy.cuda.MemoryPointer(memory, 0))


def message(way: int, side: int, piece: int) -> list[Any]:
    view = library.foreign_view(side, piece)
    datatype = MPI.Datatype.f2py(view.type)
    wrap = MPI.buffer.fromaddress if way == PINNED else array_at
    return [wrap(view.data, view.count * datatype.extent), view.count, datatype]


def exchange(family: str, outs: list[Any], ins: list[Any], other: int) -> Step:
    """The call of a family in which a rank sends and receives in one step."""
    out, into = outs[0], ins[0]
    count, datatype = out[1:]
    size = count * datatype.size

    def post(receive: Any, send: Any) -> list[Any]:
        receives = [receive(each, other, tag) for tag, each in enumerate(ins)]
        return receives + [send(each, other, tag) for tag, each in enumerate(outs)]

    if family == "sendrecv":
        return lambda: world.Sendrecv(out, other, 0, into, other, 0)
    if family == "isend":
        return lambda: MPI.Request.Waitall(post(world.Irecv, world.Isend))
    if family == "persistent":
        requests = post(world.Recv_init, world.Send_init)
        handles.extend(requests)
        return lambda: (MPI.Prequest.Startall(requests), MPI.Request.Waitall(requests))
    if family == "neighbor":
        handles.append(graph := world.Create_dist_graph_adjacent([0, 1], [0, 1]))
        return lambda: graph.Neighbor_alltoall(out, into)
    if family == "put-get":
        handles.append(window := MPI.Win.Allocate(size, comm=world))
        target, fence = (0, size, MPI.BYTE), window.Fence
        fence()
        return lambda: (
            window.Put(out, peer, target),
            fence(),
            window.Get(into, peer, target),
            fence(),
        )
    layouts = {
        "allreduce": (count // 4, MPI.FLOAT),
        "alltoallv": ([count] * 2, [0, count], datatype),
        "alltoallw": ([count] * 2, [0, count * datatype.extent], [datatype] * 2),
    }
    sent, received = ([each[0], *layouts.get(family, each[1:])] for each in (out, into))
    collective = getattr(world, family.capitalize())
    return lambda: collective(sent, received)


def plan(family: str, way: int, pieces: int) -> list[Step]:
    outs, ins = ([message(way, side, at) for at in range(pieces)] for side in (OUT, IN))
    out, into = outs[0], ins[0]
    pack: list[Step] = [] if way == PLAIN else [library.before_send]
    unpack: list[Step] = [] if way == PLAIN else [library.after_receive]
    if family in ("send", "bcast"):
        send, receive, to = world.Send, world.Recv, peer
        if family == "bcast":
            send, receive, to = world.Bcast, world.Bcast, world.rank
        sending: list[Step] = [*pack, lambda: send(out, to)]
        receiving: list[Step] = [lambda: receive(into, peer), *unpack]
        return sending + receiving if world.rank == 0 else receiving + sending
    if family == "pack":
        packed, datatype = array_at(library.staging(DEVICE, OUT), out[1] * out[2].size), out[2]
        if way != PLAIN:
            return pack + unpack
        return [
            lambda: datatype.Pack(out[0], packed, 0, world),
            lambda: datatype.Unpack(packed, 0, into[0], world),
        ]
    if family.startswith("self-"):
        call = exchange(family.removeprefix("self-"), outs, ins, world.rank)
        return [call if way == PLAIN else library.copy_by_hand]
    receives = family != "gather" or world.rank == 0
    return [*pack, exchange(family, outs, ins, peer), *(unpack if receives else [])]


def call(family: bytes, way: int, pieces: int) -> None:
    if way not in steps_of:
        steps_of[way] = plan(family.decode(), way, pieces)
    for step in steps_of[way]:
        step()


def allocate(memory: bytes, size: int) -> int:
    if memory == b"vmm":
        allocations.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        return int(allocations[-1].data_ptr())
    allocations.append((cupy.cuda.alloc if memory == b"malloc" else cupy.cuda.malloc_async)(size))
    return int(allocations[-1].ptr)


def end_case() -> None:
    for handle in handles:
        handle.Free()
    for each in (handles, allocations, steps_of):
        each.clear()


def fail(error: Any) -> None:
    """ctypes would go on after an exception in a callback."""
    traceback.print_exception(error.exc_value)
    os._exit(1)


def main() -> None:
    sys.unraisablehook = fail
    binding = Binding.in_dll(library, "binding")
    binding.call = Binding.Call(call)
    if cupy:
        binding.allocate = Binding.Allocate(allocate)
    binding.end_case = Binding.EndCase(end_case)
    words = [word.encode() for word in sys.argv[1:]]
    library.time_cases(len(words), (ctypes.c_char_p * len(words))(*words))


if __name__ == "__main__":
    main()
