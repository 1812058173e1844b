"""A 16 MiB message from each kind of device memory, under each stack: see large_messages.c."""

import math
from collections.abc import Iterable, Iterator
from itertools import product

from . import jobs
from .jobs import CONTENDERS, STACKS, Job
from .results import Results, Target, measured_columns, number
from .session import Session
from .tuning import NO_MEMTYPE_CACHE

KINDS = {
    "malloc": "`cudaMalloc`",
    "async": "`cudaMallocAsync`",
    "per-thread": "the same, per-thread stream",
    "own-pool": "a pool of the program's",
    "vmm": "VMM, across 9 chunks",
}
POOLS = ("async", "per-thread", "own-pool")
VMM_STACKS = ("ucx", "ob1")
# A stock stack may crash on these, so each gets a job of its own.
CRASHES = {"ucx": ("per-thread",), "mvapich": POOLS}
BOUND = 1.15
COLUMNS = ["message, stock", "tuned", "memlocus", "loop, stock", "tuned", "memlocus"]


def amount_of_work(session: Session, contender: str) -> tuple[str, str]:
    """Rounds, and round trips in each. Untuned staging is slow, and needs no fine measure."""
    return ("1", "1") if session.smoke else ("5", "3") if contender == "stock" else ("15", "4")


def groups(stack: str, kinds: list[str]) -> list[str]:
    """The loops that really free come last, since their peers' work could spill into other rows."""
    messages = [f"message/{kind}" for kind in kinds]
    pooled = [f"loop/{kind}" for kind in kinds if kind in POOLS]
    kept = ["kept/malloc"] if "malloc" in kinds else []
    # MVAPICH does not see the static runtime's cudaFree, and would deliver stale data.
    freed = [f"loop/{kind}" for kind in kinds if kind not in POOLS and stack != "mvapich"]
    return [",".join(rows) for rows in (messages, kept + pooled, freed) if rows]


def plan(session: Session, stack: str, program: str) -> Iterator[Job]:
    kinds = [kind for kind in KINDS if kind != "vmm" or stack in VMM_STACKS]
    apart = CRASHES.get(stack, ())
    misjudged = ["per-thread"] if "per-thread" in apart else []  # by UCX's memtype cache

    def job(contender: str, some: list[str], *settings: str) -> Job:
        arguments = (*amount_of_work(session, contender), *groups(stack, some))
        return Job(stack, contender, (program,), arguments, settings)

    yield job("memlocus", kinds)
    yield job("tuned", [kind for kind in kinds if kind not in misjudged])
    if misjudged:
        yield job("tuned", misjudged, NO_MEMTYPE_CACHE)
    yield job("stock", [kind for kind in kinds if kind not in apart])
    yield from (job("stock", [kind]) for kind in apart)


def measure(session: Session, results: Results) -> None:
    programs = jobs.build(session, STACKS, "large_messages")
    planned = [job for stack, path in programs.items() for job in plan(session, stack, path)]
    outcomes = []
    for _ in range(session.repetitions):
        for outcome in jobs.run_in_turn(session, planned):
            job = outcome.job
            path = f"large-messages/{job.stack}/{job.contender}"
            kind = job.arguments[2].removeprefix("message/")
            if outcome.status and job.contender == "stock" and kind in CRASHES.get(job.stack, ()):
                results.add(f"{path}/crashed/{kind}", 1)
                continue
            outcomes.append(outcome)
            outcome.add_rows(results, path)
    jobs.require_success(outcomes)


def worst_over_stock(results: Results, path: str, kinds: Iterable[str]) -> float:
    """memlocus's time over stock's, in the row where that is highest."""
    ratios = (
        results.median(path, "memlocus", *row) / results.median(path, "stock", *row)
        for row in product(("message", "kept", "loop"), kinds)
    )
    return max((ratio for ratio in ratios if not math.isnan(ratio)), default=math.nan)


def targets(results: Results) -> Iterator[Target]:
    for stack, label in STACKS.items():
        ratio = worst_over_stock(results, f"large-messages/{stack}", KINDS)
        yield Target(f"16 MiB, worst time over stock's, {label}", ratio, "at most", BOUND)


def rows(results: Results, path: str, kinds: dict[str, str]) -> Iterator[list[str]]:
    """One for each kind, to go under COLUMNS."""

    def cell(measure: str, contender: str, kind: str) -> str:
        crashed = not math.isnan(results.median(path, contender, "crashed", kind))
        return "crashes" if crashed else number(results.median(path, contender, measure, kind))

    for kind, label in kinds.items():
        yield [label, *(cell(*each, kind) for each in product(("message", "loop"), CONTENDERS))]
    kept = [cell("kept", contender, "malloc") for contender in CONTENDERS]
    yield ["`cudaMalloc`, one buffer kept", *[""] * len(CONTENDERS), *kept]


def tables(results: Results) -> Iterator[str]:
    for stack, label in STACKS.items():
        yield measured_columns(
            [f"us per 16 MiB, {label}", *COLUMNS], rows(results, f"large-messages/{stack}", KINDS)
        )
