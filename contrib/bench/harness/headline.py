"""The README's table: where memlocus is faster than stock, and where it is slower."""

from .call_tables import cell
from .results import Results, table

LARGE = 16 << 20
# A label, the path of the samples up to the contender, and the unit.
ROWS = [
    (
        "`MPI_Allreduce` of 16 MiB, `pml ucx`",
        f"reductions/ucx/mps/2/allreduce/malloc/{LARGE}",
        "us",
    ),
    ("A stencil step on four ranks, `pml ucx`, no MPS", "stencil/ucx/no-mps/4", "us"),
    (
        "Send a strided face of a 96^3 grid, `pml ucx`",
        "calls/ucx/mps/core/send/strided/malloc/73728",
        "us",
    ),
    (
        "Send 16 MiB from `cudaMallocAsync`, `pml ob1`",
        f"calls/ob1/mps/core/send/contiguous/pool/{LARGE}",
        "us",
    ),
    (
        "Send 16 MiB, Open MPI without CUDA, no MPS",
        f"calls/ob1-no-cuda/no-mps/core/send/contiguous/malloc/{LARGE}",
        "us",
    ),
    ("Start a rank, to the end of `MPI_Init`, `pml ob1`", "messages/ob1/start", "ms"),
]
COLUMNS = {"stock": "Stock", "hand": "By hand", "memlocus": "With memlocus"}


def headline(results: Results) -> str:
    def row(label: str, path: str, unit: str) -> list[str]:
        slower = results.median(path, "memlocus") > 1.05 * results.median(path, "stock")
        cells = (cell(results, path, who, f" {unit}") for who in COLUMNS)
        return [f"**Slower:** {label}" if slower else label, *cells]

    rows = (row(*each) for each in ROWS)
    return table(
        [results.machine["GPU"], *COLUMNS.values()], (each for each in rows if any(each[1:]))
    )
