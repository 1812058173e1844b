"""Times a 16 MiB message through mpi4py, from a framework's array and from cudaMalloc's memory.

    frameworks.py GATE ROUNDS TRIPS torch|cupy

It knows nothing of memlocus, and otherwise behaves as large_messages.c does.
"""

import ctypes
import fcntl
import importlib
import json
import statistics
import sys
import time
from dataclasses import dataclass
from typing import Any

SIZE = 16 << 20
WORDS = SIZE // 4


class Torch:
    """PYTORCH_CUDA_ALLOC_CONF chooses the allocator."""

    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")

    def empty(self, words: int) -> Any:
        return self.torch.empty(words, dtype=self.torch.int32, device="cuda")

    def count_to(self, words: int) -> Any:
        return self.torch.arange(words, dtype=self.torch.int32, device="cuda")

    def synchronize(self) -> None:
        self.torch.cuda.current_stream().synchronize()

    def wrap(self, memory: "Plain") -> Any:
        return self.torch.as_tensor(memory, device="cuda")


class CuPy:
    def __init__(self) -> None:
        self.cupy = importlib.import_module("cupy")
        pool = self.cupy.cuda.MemoryAsyncPool()
        self.cupy.cuda.set_allocator(pool.malloc)

    def empty(self, words: int) -> Any:
        return self.cupy.empty(words, dtype="int32")

    def count_to(self, words: int) -> Any:
        return self.cupy.arange(words, dtype="int32")

    def synchronize(self) -> None:
        self.cupy.cuda.get_current_stream().synchronize()

    def wrap(self, memory: "Plain") -> Any:
        return self.cupy.asarray(memory)


class Plain:
    """Memory as cudaMalloc gives it, in the current context."""

    def __init__(self) -> None:
        address = ctypes.c_uint64()
        allocate = ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2
        require(allocate(ctypes.byref(address), ctypes.c_size_t(SIZE)) == 0, "cuMemAlloc")
        self.__cuda_array_interface__ = {
            "shape": (WORDS,),
            "typestr": "<i4",
            "data": (address.value, False),
            "version": 2,
        }


def require(condition: bool, otherwise: str) -> None:
    if not condition:
        sys.exit(f"frameworks.py failed: {otherwise}")


@dataclass
class Job:
    framework: Torch | CuPy
    world: Any
    payloads: Any  # that of each seed starts one word after the last
    trips: int
    seed: int = 0

    def payload(self) -> Any:
        return self.payloads[self.seed : self.seed + WORDS]

    def write_next_payload(self, array: Any, leader: int) -> None:
        self.seed = (self.seed + 1) % (len(self.payloads) - WORDS)
        if self.world.rank == leader:
            array[:] = self.payload()
        self.framework.synchronize()

    def round_trip(self, array: Any, leader: int) -> None:
        send, receive = self.world.Send, self.world.Recv
        for call in (send, receive) if self.world.rank == leader else (receive, send):
            call(array, 1 - self.world.rank)

    def microseconds_one_way(self, measure: str, array: Any, leader: int) -> float:
        if measure == "message":
            self.write_next_payload(array, leader)
        self.world.Barrier()
        start = time.perf_counter()
        for _ in range(self.trips):
            if measure == "loop":
                array = None
                array = self.framework.empty(WORDS)
            if measure != "message":
                self.write_next_payload(array, leader)
            self.round_trip(array, leader)
        elapsed = time.perf_counter() - start
        self.world.Barrier()
        require(bool((array == self.payload()).all()), "a message brought wrong data")
        return 1e6 * elapsed / (2 * self.trips)


def main() -> None:
    gate, rounds, trips, name = sys.argv[1:]
    framework = Torch() if name == "torch" else CuPy()
    # After this one, the first message spans two of an expandable segment's 20 MiB chunks.
    payloads = framework.count_to(WORDS + (1 << 16))
    own, plain = framework.empty(WORDS), framework.wrap(Plain())
    # The kernels of the check load now. CUDA starts before MPI, or ob1 would use no IPC at all.
    bool((own == payloads[1 : WORDS + 1]).all())
    job = Job(framework, importlib.import_module("mpi4py.MPI").COMM_WORLD, payloads, int(trips))

    job.world.Barrier()
    if job.world.rank == 0:
        print("ready", flush=True)
    with open(gate) as file:
        fcntl.flock(file, fcntl.LOCK_SH)

    rows = {"message/malloc": plain, "message/own": own, "kept/malloc": plain, "loop/own": None}
    times: dict[str, list[float]] = {row: [] for row in rows}
    for round_number in range(int(rounds)):
        for row, array in rows.items():
            times[row].append(job.microseconds_one_way(row.split("/")[0], array, round_number % 2))
    if job.world.rank == 0:
        print(json.dumps({row: statistics.median(each) for row, each in times.items()}))


if __name__ == "__main__":
    main()
