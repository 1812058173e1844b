"""The README's table: whole jobs and messages, and the cases in which memlocus is slower."""

import math

from .results import Results, number, table

# A label, the path of the samples with {} for the contender, ours, and the unit.
ROWS = [
    (
        "Halo exchange on `cudaMallocAsync` memory, 100 steps, 4 ranks, `pml ucx`",
        "halo/ucx/4/work/{}",
        "zero-copy",
        "ms",
    ),
    ("The same, from launch to exit", "halo/ucx/4/wall/{}", "zero-copy", "ms"),
    ("The same 100 steps, `pml ob1`", "halo/ob1/4/work/{}", "zero-copy", "ms"),
    ("The same, from launch to exit", "halo/ob1/4/wall/{}", "zero-copy", "ms"),
    (
        "Send 16 MiB from `cudaMallocAsync`, `pml ucx`",
        "zero-copy/ucx/{}/message/async",
        "zero-copy",
        "us",
    ),
    ("The same, `pml ob1`", "zero-copy/ob1/{}/message/async", "zero-copy", "us"),
    ("The same, MVAPICH", "zero-copy/mvapich/{}/message/async", "zero-copy", "us"),
    (
        "Send 16 MiB from PyTorch's expandable segments, `pml ucx`",
        "frameworks/ucx/expandable/{}/message/own",
        "zero-copy",
        "us",
    ),
    (
        "Send 16 MiB from `cudaMalloc`, `pml ucx`",
        "zero-copy/ucx/{}/message/malloc",
        "zero-copy",
        "us",
    ),
    ("`MPI_Allreduce` of 8 host bytes, `pml ucx`", "messages/ucx/allreduce/{}", "memlocus", "us"),
    (
        "**Slower:** make new VMM chunks for each 16 MiB message, `pml ucx`",
        "zero-copy/ucx/{}/loop/vmm",
        "zero-copy",
        "us",
    ),
    (
        "**Slower:** `cudaMalloc` and free for each 16 MiB message, `pml ucx`",
        "zero-copy/ucx/{}/loop/malloc",
        "zero-copy",
        "us",
    ),
    (
        "**Slower:** start a rank, to the end of `MPI_Init`, `pml ob1`",
        "messages/ob1/start/{}",
        "memlocus",
        "ms",
    ),
]


def cell(results: Results, path: str, unit: str) -> str:
    if path.replace("/message/", "/crashed/") in results.samples.keys() - {path}:
        return "crashes"
    value = results.median(path)
    return "" if math.isnan(value) else f"{number(value)} {unit}"


def headline(results: Results) -> str:
    def row(label: str, path: str, ours: str, unit: str) -> list[str]:
        stock, tuned, without_cuda, memlocus = (
            cell(results, path.format(who), unit) for who in ("stock", "tuned", "no-cuda", ours)
        )
        best = f"{without_cuda}, CUDA support off" if without_cuda else tuned
        return [label, stock, best, memlocus]

    header = [results.machine["GPU"], "Stock", "Stock, tuned", "With memlocus"]
    return table(header, (row(*each) for each in ROWS))
