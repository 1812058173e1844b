"""Sums under memlocus, beside stock, UCC and hand-written code: see calls/main.c."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from . import batches
from .batches import Batch
from .cases import ALLREDUCES, HOST_SUMS, MIB, OTHER_SUMS, Case
from .jobs import MAIN_STACKS, RANKS, fits
from .reduction_tables import UCC_STACK, path_of, tables, targets
from .results import Results
from .session import Session

__all__ = ["measure", "tables", "targets"]

UCC = (
    "OMPI_MCA_coll=^han",
    "OMPI_MCA_coll_ucc_enable=1",
    "OMPI_MCA_coll_ucc_priority=100",
    "UCC_TLS=ucp,self",
)
WAYS = {
    "memlocus": "plain,pinned,short,aged",
    "unrouted": "plain,aged",
    "ucc": "plain,aged",
    "stock": "plain",
}


def has_ucc(session: Session) -> bool:
    """Without its CUDA modules, UCC would silently hand each call to stock."""
    prefix = session.platform.environment.get("MLC_CUDA_MPI")
    if not (session.platform.on_gpu and prefix):
        return False
    found = Path(prefix, "lib/ucc/libucc_ec_cuda.so").exists()
    if not found:
        print(f"contrib/bench/run: leaving out UCC: {prefix} lacks its modules", file=sys.stderr)
    return found


def takes(contender: str, case: Case) -> bool:
    """Open MPI crashes in `MPI_Iallreduce`, and UCC has no `MPI_Reduce_local`."""
    if contender == "stock":
        return case in ALLREDUCES and case.size <= 16 * MIB
    if contender == "ucc":
        return case.memory != "host" and case.family not in ("iallreduce", "reduce-local")
    return contender == "memlocus" or case.memory == "host"


def plan(session: Session, with_ucc: bool, mode: str) -> Iterator[Batch]:
    # Host memory comes first, so that the jobs that are compared have the same past.
    cases = [*(HOST_SUMS if mode == "no-mps" else ()), *ALLREDUCES, *OTHER_SUMS]
    for ranks, stack, contender in product(RANKS, MAIN_STACKS, WAYS):
        is_ucc = contender == "ucc"
        if not fits(stack, ranks) or (is_ucc and not (with_ucc and stack == UCC_STACK)):
            continue
        chosen = tuple(
            (path_of(stack, mode, ranks, case), case)
            for case in cases
            if takes(contender, case)
            and (session.platform.on_gpu or case.size <= 16 * MIB)
            and any(
                session.admits(path_of(each, mode, ranks, case).removeprefix("reductions/"))
                for each in (MAIN_STACKS if is_ucc else (stack,))
            )
        )
        if chosen:
            settings = UCC if is_ucc else ()
            yield Batch(stack, contender, WAYS[contender], chosen, settings, ranks, seconds=6)


def measure(session: Session, results: Results) -> None:
    batches.measure(session, results, partial(plan, session, has_ucc(session)))
