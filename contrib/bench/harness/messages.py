"""MPI between two ranks that hold GPU memory: see messages.c."""

import os
from collections.abc import Iterator
from itertools import product

from .results import Results, Target, figures
from .session import Session

PMLS = ("ucx", "ob1")
CONTENDERS = {
    "stock": "stock",
    "no-grace": "stock, no grace time",
    "no-cuda": "CUDA support off",
    "memlocus": "memlocus",
}
SETTINGS = {
    "no-grace": ["UCX_MEM_BISTRO_GRACE_DURATION=0"],
    "no-cuda": [
        "OMPI_MCA_opal_cuda_support=0",
        "OMPI_MCA_accelerator=null",
        "OMPI_MCA_btl=self,sm",
        "UCX_TLS=self,sm",
        "UCX_MODULES=^cuda",
    ],
}
MEASURES = {
    "allreduce": "8-byte host allreduce, us",
    "latency": "8-byte host latency, us",
    "bandwidth": "16 MiB device bandwidth, GB/s",
    "init": "`MPI_Init`, ms",
    "startup": "exec to the end of `MPI_Init`, ms",
}
NOISE = 0.03  # what "no worse" allows for


def measure(session: Session, results: Results) -> None:
    platform = session.platform
    if not platform.launcher:
        return
    fifo = platform.scratch / "meeting"
    os.mkfifo(fifo)
    for _, pml, contender in product(range(session.repetitions), PMLS, CONTENDERS):
        measured = session.two_ranks(
            pml,
            *SETTINGS.get(contender, []),
            *("bash", "-c", 'exec "$@" "$EPOCHREALTIME"', "rank"),
            *(platform.under_memlocus() if contender == "memlocus" else []),
            *(str(platform.scratch / "messages"), str(fifo), "1" if session.smoke else "4000"),
            "host" if contender == "no-cuda" else "device",
        )
        for name, value in measured.items():
            results.add(f"messages/{pml}/{name}/{contender}", value)


def targets(results: Results) -> Iterator[Target]:
    def over(other: str, pml: str, name: str) -> float:
        ours, theirs = (results.median("messages", pml, name, who) for who in ("memlocus", other))
        return ours / theirs

    tax = over("no-cuda", "ucx", "allreduce")
    yield Target("Host allreduce time over CUDA support off, `pml ucx`", tax, "at most", 1.2)
    gain = 1 / over("stock", "ob1", "allreduce")
    yield Target("Host allreduce faster than stock, `pml ob1`", gain, "at least", 1.9)
    for pml in PMLS:
        latency, bandwidth = over("stock", pml, "latency"), over("stock", pml, "bandwidth")
        yield Target(f"Host latency over stock's, `pml {pml}`", latency, "at most", 1 + NOISE)
        yield Target(
            f"Device bandwidth over stock's, `pml {pml}`", bandwidth, "at least", 1 - NOISE
        )
    gain = 1 / over("stock", "ucx", "init")
    yield Target("`MPI_Init` faster than stock, `pml ucx`", gain, "at least", 10)


def tables(results: Results) -> Iterator[str]:
    for pml in PMLS:
        yield figures(
            [f"Two ranks, `pml {pml}`", *CONTENDERS.values()],
            (
                (label, [results.median("messages", pml, name, who) for who in CONTENDERS])
                for name, label in MEASURES.items()
            ),
        )
