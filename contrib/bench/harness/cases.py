"""The cases of the benchmarks `calls` and `reductions`, and what a case is."""

from collections.abc import Iterator
from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20
FACE = 96 * 96 * 8
BLOCK_BYTES = {
    "strided": 8,
    "indexed": 8,
    "scattered": 8,
    "rows": 4000,
    "box": 60,
    "odd": 13,
    "halo": 4,
}
CALLS = {
    "send": "`MPI_Send`",
    "sendrecv": "`MPI_Sendrecv`",
    "isend": "`MPI_Isend`",
    "persistent": "`MPI_Startall`",
    "self-sendrecv": "`MPI_Sendrecv` to self",
    "self-isend": "`MPI_Isend` to self",
    "bcast": "`MPI_Bcast`",
    "gather": "`MPI_Gather`",
    "allgather": "`MPI_Allgather`",
    "alltoall": "`MPI_Alltoall`",
    "alltoallv": "`MPI_Alltoallv`",
    "alltoallw": "`MPI_Alltoallw`",
    "neighbor": "`MPI_Neighbor_alltoall`",
    "allreduce": "`MPI_Allreduce`",
    "pack": "`MPI_Pack`, `MPI_Unpack`",
    "put-get": "`MPI_Put`, `MPI_Get`",
}
SUMS = {
    "in-place": "`MPI_Allreduce` in place",
    "iallreduce": "`MPI_Iallreduce`",
    "reduce": "`MPI_Reduce`",
    "reduce-scatter-block": "`MPI_Reduce_scatter_block`",
    "reduce-local": "`MPI_Reduce_local`",
}
MEMORIES = {
    "malloc": "`cudaMalloc`",
    "exact": "`cudaMalloc`",
    "pool": "pool",
    "vmm": "VMM",
    "managed": "managed",
    "managed-cpu": "managed, on the CPU",
    "host": "host",
    "new-malloc": "new `cudaMalloc`",
    "new-pool": "new pool",
    "new-vmm": "new VMM",
}


@dataclass(frozen=True)
class Case:
    family: str
    shape: str
    memory: str
    size: int
    pieces: int = 1

    def __str__(self) -> str:
        pieces = f"x{self.pieces}" if self.pieces > 1 else ""
        return f"{self.family}/{self.shape}/{self.memory}/{self.size}{pieces}"

    def blocks(self) -> int:
        return self.pieces * self.size // BLOCK_BYTES.get(self.shape, self.size)

    def amount(self) -> str:
        unit, name = next(
            u for u in ((MIB, "MiB"), (KIB, "KiB"), (1, "bytes")) if self.size % u[0] == 0
        )
        return f"{self.size // unit:,} {name}"

    def label(self) -> str:
        pieces = f"{self.pieces:,} x " if self.pieces > 1 else ""
        shape = "" if self.shape == "contiguous" else f" {self.shape}"
        call = (CALLS | SUMS)[self.family]
        return f"{call}, {pieces}{self.amount()}{shape}, {MEMORIES[self.memory]}"


def sends(memory: str, *sizes: int) -> list[Case]:
    return [Case("send", "contiguous", memory, size) for size in sizes]


CORE = [
    *sends("malloc", 16 * MIB, 64 * KIB, 8),
    Case("send", "strided", "malloc", FACE),
    Case("send", "indexed", "malloc", FACE),
    *(case for memory in ("pool", "vmm", "managed") for case in sends(memory, 16 * MIB)),
    *sends("managed-cpu", MIB, 64 * KIB),
    *(
        Case(family, "contiguous", "malloc", size)
        for family in ("self-sendrecv", "self-isend")
        for size in (16 * MIB, 64 * KIB)
    ),
    *(case for memory in ("new-pool", "new-vmm", "new-malloc") for case in sends(memory, 16 * MIB)),
]
HOST = [
    *sends("host", 8, 64 * KIB),
    Case("isend", "contiguous", "host", 8, 16),
    Case("allreduce", "contiguous", "host", 8),
]
WITHOUT_CUDA = sends("malloc", 16 * MIB, MIB, 64 * KIB, 4 * KIB, 8)
GROWTH = [
    *(Case("isend", "contiguous", "pool", 256, count) for count in (100, 1000, 10_000)),
    *(Case("self-sendrecv", "odd", "pool", 52, count) for count in (100, 1000, 10_000)),
    *(Case("self-sendrecv", "scattered", "pool", 8 * 10**power) for power in (5, 6, 7)),
]
# Each family takes the next two, so that all shapes are met without every pair being timed.
SHAPES = [
    ("odd", "malloc", 1300),
    ("box", "pool", 3_060_000),
    ("strided", "malloc", 4 * KIB),
    ("unaligned", "pool", 1_000_003),
    ("scattered", "malloc", 200_000),
    ("rows", "malloc", 12_000_000),
    ("odd", "pool", 650_000),
]


def families(brief: bool) -> Iterator[Case]:
    """The largest case of a family has 256 MiB in its buffer."""
    for at, family in enumerate(CALLS):
        for pieces in (1, 16) if family == "isend" else (1,):
            parts = 2 if "gather" in family or "toall" in family or family == "neighbor" else pieces
            sizes = (256 * MIB // parts, 8) if brief else (256 * MIB // parts, 64 * KIB, 8)
            # 256 MiB would take seconds. Under ob1, a rank is slow to send to itself as a neighbour.
            if family == "neighbor" or (brief and family in ("allreduce", "put-get")):
                sizes = (16 * MIB, *sizes[1:])
            yield from (Case(family, "contiguous", "pool", size, pieces) for size in sizes)
            for turn in range(0 if family == "allreduce" else 1 if brief else 2):
                shape, memory, size = SHAPES[(2 * at + turn) % len(SHAPES)]
                yield Case(family, shape, memory, size, pieces)
        if family == "isend":
            yield from (Case(family, "halo", "malloc", 8 * edge**2) for edge in (10, 126))


GROUPS = {
    "core": CORE,
    "host": HOST,
    "families": list(families(brief=False)),
    "mpi4py": [*sends("pool", 16 * MIB), *sends("vmm", 16 * MIB), *families(brief=True)],
    "growth": GROWTH,
}


def sums(family: str, memory: str, *sizes: int) -> list[Case]:
    return [Case(family, "contiguous", memory, size) for size in sizes]


HOST_SUMS = sums("allreduce", "host", 16 * KIB, 64 * KIB, MIB)
ALLREDUCES = sums("allreduce", "exact", 8, *(4**power * KIB for power in range(1, 8)), 256 * MIB)
OTHER_SUMS = [
    *sums("in-place", "exact", MIB, 16 * MIB),
    Case("allreduce", "shifted", "exact", 4 * 750_001),
    *sums("reduce", "exact", 16 * MIB),
    *sums("reduce-scatter-block", "exact", 16 * MIB),
    *sums("reduce-local", "exact", 16 * MIB),
    *sums("iallreduce", "exact", 8, MIB),
    *sums("allreduce", "pool", MIB, 16 * MIB),
]
