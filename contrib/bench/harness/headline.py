"""The README's table: where memlocus is faster than stock, as fast, and slower."""

import math

from .results import Results, number, table

# A label, the path of the samples up to the contender, and the unit.
ROWS = [
    ("`MPI_Allreduce` of 8 host bytes, `pml ucx`", "messages/ucx/allreduce", "us"),
    ("The same, `pml ob1`", "messages/ob1/allreduce", "us"),
    ("The same, MVAPICH", "messages/mvapich/allreduce", "us"),
    (
        "Send 16 MiB from `cudaMalloc`, `pml ob1`, if `MPI_Init` comes before CUDA",
        "messages/ob1/malloc/16777216/mpi",
        "us",
    ),
    ("Send 256 KiB from `cudaMallocAsync`, Open MPI 4.1", "messages/ompi4/async/262144", "us"),
    ("Send 16 MiB from `cudaMalloc`, `pml ucx`", "messages/ucx/malloc/16777216", "us"),
    ("Send 16 MiB from `cudaMallocAsync`, `pml ucx`", "messages/ucx/async/16777216", "us"),
    ("**Slower:** the same, `pml ob1`", "messages/ob1/async/16777216", "us"),
    ("**Slower:** start a rank, to the end of `MPI_Init`, `pml ob1`", "messages/ob1/start", "ms"),
]
COLUMNS = {"stock": "Stock", "no-cuda": "Stock, CUDA support off", "memlocus": "With memlocus"}


def headline(results: Results) -> str:
    def cell(path: str, contender: str, unit: str) -> str:
        value = results.median(path, contender)
        return "" if math.isnan(value) else f"{number(value)} {unit}"

    return table(
        [results.machine["GPU"], *COLUMNS.values()],
        ([label, *(cell(path, who, unit) for who in COLUMNS)] for label, path, unit in ROWS),
    )
