"""Patterns, kinds and sizes of messages under memlocus, beside stock: see calls/main.c."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from . import batches
from .batches import Batch
from .call_tables import cell, mishap, time_of
from .cases import KIB, MIB, Case
from .jobs import MAIN_STACKS, STACKS
from .mps import MODES
from .results import Results, Target, number, table
from .session import Session

# Each family, with its number of messages.
SIMPLEST = (("send", 1), ("isend", 2))
PATTERNS = (
    *SIMPLEST,
    ("isend", 1),
    ("isend", 16),
    ("window", 4),
    ("window", 64),
    ("irecv-send", 1),
    ("send-kernel", 1),
    ("isend-kernel", 2),
    ("overlap", 1),
    ("overlap-messages", 1),
)
KINDS = {
    "malloc": (PATTERNS, (16 * MIB, MIB, 256 * KIB, 64 * KIB, 16 * KIB, 4 * KIB, 8)),
    "pool": (PATTERNS, (16 * MIB, 2 * MIB, 256 * KIB, 4 * KIB)),
    "managed": (SIMPLEST, (2 * MIB, 64 * KIB, 4 * KIB)),
    "vmm": (SIMPLEST, (2 * MIB, 64 * KIB, 4 * KIB)),
    "new-malloc": (SIMPLEST, (16 * MIB, MIB, 4 * KIB)),
}
CASES = [
    Case(family, "contiguous", memory, size, pieces)
    for memory, (patterns, sizes) in KINDS.items()
    for size, (family, pieces) in product(sizes, patterns)
    if size * pieces < 256 * MIB
]
CONTENDERS = ("stock", "memlocus")
MILLISECONDS = 1
CASES_IN_A_TURN = 16
BOUND, NEW_MALLOC_BOUND = 1.1, 1.3
SHORT_GAIN = 5  # of a short ping-pong without MPS


def informs(stack: str, case: Case) -> bool:
    """Not if stock fails, or is many times slower."""
    if stack == "mvapich":
        return case.memory in ("malloc", "managed")
    return stack != "ob1" or case.memory not in ("pool", "managed") or case.size <= 256 * KIB


def name_of(stack: str, mode: str, case: Case) -> str:
    return f"{stack}/{mode}/{case}".replace("/contiguous", "")


def plan(session: Session, mode: str) -> Iterator[Batch]:
    for stack, contender in product(MAIN_STACKS, CONTENDERS):
        chosen = tuple(
            (f"sweep/{name_of(stack, mode, case)}", case)
            for case in CASES
            if informs(stack, case) and session.admits(name_of(stack, mode, case))
        )
        if chosen:
            yield Batch(
                stack,
                contender,
                "plain,warm",
                chosen * session.repetitions,
                milliseconds=MILLISECONDS,
                turn=CASES_IN_A_TURN,
            )


def measure(session: Session, results: Results) -> None:
    """The repetitions are passes inside one job."""
    batches.measure(replace(session, repetitions=1), results, partial(plan, session))


@dataclass(frozen=True)
class Ratio:
    """memlocus's time over stock's; infinite if memlocus failed."""

    value: float
    stack: str
    mode: str
    case: Case

    def name(self) -> str:
        return name_of(self.stack, self.mode, self.case)


def ratios(results: Results) -> list[Ratio]:
    """The worst comes first."""
    found = []
    for stack, mode, case in product(MAIN_STACKS, MODES, CASES):
        path = f"sweep/{name_of(stack, mode, case)}"
        value = time_of(results, path, "memlocus") / time_of(results, path, "stock")
        if mishap(results, path, "memlocus"):
            value = math.inf
        if not math.isnan(value):
            found.append(Ratio(value, stack, mode, case))
    return sorted(found, key=lambda ratio: -ratio.value)


def targets(results: Results) -> Iterator[Target]:
    """The cases that miss their bound, or else the worst; and each stack's least gain."""
    every = ratios(results)
    bounded = [
        Target(
            f"sweep/{ratio.name()}: memlocus over stock",
            ratio.value,
            "at most",
            NEW_MALLOC_BOUND if ratio.case.memory == "new-malloc" else BOUND,
        )
        for ratio in every
    ]
    yield from [target for target in bounded if not target.is_met()] or bounded[:1]
    for stack in MAIN_STACKS:
        short = [
            Target(f"sweep/{r.name()}: stock over memlocus", 1 / r.value, "at least", SHORT_GAIN)
            for r in every
            if r.name().startswith(f"{stack}/no-mps/send/malloc/") and r.case.size <= 64 * KIB
        ]
        yield from [target for target in short if not target.is_met()] or short[:1]


def tables(results: Results) -> Iterator[str]:
    every = ratios(results)
    rows = []
    for stack, mode in product(MAIN_STACKS, MODES):
        if values := [r.value for r in every if (r.stack, r.mode) == (stack, mode)]:
            summary = (statistics.geometric_mean(values), min(values), max(values))
            rows.append(
                [f"{STACKS[stack]}, {MODES[mode]}", str(len(values)), *map(number, summary)]
            )
    yield table(["Sweep, memlocus over stock", "cases", "geometric mean", "best", "worst"], rows)
    yield table(
        ["Slower than stock by more than a tenth, us", *CONTENDERS, "ratio"],
        (
            [
                f"`{ratio.name()}`",
                *(cell(results, f"sweep/{ratio.name()}", who) for who in CONTENDERS),
                number(ratio.value),
            ]
            for ratio in every
            if ratio.value > BOUND
        ),
    )
    paths = (f"sweep/{name_of(*each)}" for each in product(MAIN_STACKS, MODES, CASES))
    yield table(
        ["Not compared", "stock"],
        (
            [f"`{path.removeprefix('sweep/')}`", failure]
            for path in paths
            if (failure := mishap(results, path, "stock"))
        ),
    )
