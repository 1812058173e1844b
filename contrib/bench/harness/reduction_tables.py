"""The targets and tables of the benchmark `reductions`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from .call_tables import CONTENDERS, HOST_CONTENDERS, cell, time_of
from .cases import ALLREDUCES, HOST_SUMS, KIB, MIB, OTHER_SUMS, Case
from .jobs import MAIN_STACKS, RANKS, STACKS
from .mps import MODES
from .results import Results, Target, measured_columns

UCC_STACK = "ucx"  # its one job is the rival of every stack
MAIN_SIZES = (64 * KIB, MIB, 16 * MIB)
NAMES = {**CONTENDERS, **HOST_CONTENDERS, "ucc": "UCC"}
Row = tuple[str, str, int, Case]  # the label, the mode, the ranks and the case


def path_of(stack: str, mode: str, ranks: int, case: Case) -> str:
    family = case.family if case.shape == "contiguous" else case.shape
    memory = "malloc" if case.memory == "exact" else case.memory
    return f"reductions/{stack}/{mode}/{ranks}/{family}/{memory}/{case.size}"


def targets_of(results: Results, stack: str, mode: str, ranks: int, case: Case) -> Iterator[Target]:
    path = path_of(stack, mode, ranks, case)
    ours, ucc = (
        time_of(results, path, "memlocus"),
        time_of(results, path_of(UCC_STACK, mode, ranks, case), "ucc"),
    )
    rivals = (time for time in (time_of(results, path, "stock"), ucc) if not math.isnan(time))
    best = min(rivals, default=math.nan)
    yield Target(f"{path}: memlocus over the best of stock and UCC", ours / best, "at most", 1.1)
    if case in ALLREDUCES and case.size in MAIN_SIZES:
        yield Target(f"{path}: UCC over memlocus", ucc / ours, "at least", 2)
    if case.size == 8 or case.family == "iallreduce":
        ratio = ours / time_of(results, path, "hand")
        yield Target(f"{path}: memlocus over by hand", ratio, "at most", 1.2)
    ratio = ours / time_of(results, path, "unrouted")
    yield Target(f"{path}: memlocus over `--no-zero-copy`", ratio, "at most", 1.05)


def targets(results: Results) -> Iterator[Target]:
    """For each job and bound: the cases that miss it, or else the one that comes closest."""
    for job in product(MAIN_STACKS, MODES, RANKS):
        by_bound: dict[float, list[Target]] = {}
        for case in (*ALLREDUCES, *OTHER_SUMS, *HOST_SUMS):
            for target in targets_of(results, *job, case):
                if not math.isnan(target.value):
                    by_bound.setdefault(target.bound, []).append(target)
        for alike in by_bound.values():
            missed = [target for target in alike if not target.is_met()]
            yield from missed or [min(alike, key=lambda each: abs(each.value - each.bound))]


def times_table(
    results: Results, title: str, contenders: Sequence[str], rows: Iterable[Row]
) -> str:
    columns = {
        "UCC": (UCC_STACK, "ucc"),
        **{f"{NAMES[w]}, {STACKS[s]}": (s, w) for s, w in product(MAIN_STACKS, contenders)},
    }
    return measured_columns(
        [f"us, {title}", *columns],
        (
            [label, *(cell(results, path_of(s, mode, ranks, case), w) for s, w in columns.values())]
            for label, mode, ranks, case in rows
        ),
    )


def job_table(results: Results, mode: str, ranks: int, cases: Iterable[Case]) -> str:
    rows = ((case.label(), mode, ranks, case) for case in cases)
    return times_table(results, f"{ranks} ranks, {MODES[mode]}", list(CONTENDERS), rows)


def host_table(results: Results) -> str:
    rows = (
        (f"{ranks} ranks, {case.amount()}", "no-mps", ranks, case)
        for ranks, case in product(RANKS, HOST_SUMS)
    )
    return times_table(results, "`MPI_Allreduce` of host memory", ("unrouted", "memlocus"), rows)


def tables(results: Results) -> Iterator[str]:
    for mode, ranks in product(MODES, RANKS):
        yield job_table(results, mode, ranks, (*ALLREDUCES, *OTHER_SUMS))
    yield host_table(results)


def brief_tables(results: Results) -> Iterator[str]:
    """For the manual."""
    rows = (
        (f"{ranks} ranks, {MODES[mode]}, {case.amount()}", mode, ranks, case)
        for mode, ranks, case in product(MODES, RANKS, ALLREDUCES)
        if case.size in (8, *MAIN_SIZES, 256 * MIB)
    )
    yield times_table(results, "`MPI_Allreduce`", ("stock", "memlocus"), rows)
    yield job_table(results, "mps", RANKS[-1], OTHER_SUMS)
    yield host_table(results)
