"""The tables of the benchmark `calls`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from . import cases
from .cases import GROUPS, Case
from .jobs import MAIN_STACKS, STACKS
from .mps import MODES
from .results import Results, Target, figures, measured_columns, number

SETUPS = {
    **{stack: STACKS[stack] for stack in MAIN_STACKS},
    **{f"{stack}-no-cuda": f"{STACKS[stack]} without CUDA" for stack in ("ob1", "mvapich")},
}
CONTENDERS = {"stock": "stock", "hand": "by hand", "memlocus": "memlocus"}
HOST_CONTENDERS = {
    "stock": "stock",
    "other": "other build",
    "unrouted": "`--no-zero-copy`",
    "memlocus": "memlocus",
}
MISHAPS = {"crashed": "crashes", "late": "too slow", "wrong": "wrong data"}


def time_of(results: Results, path: str, contender: str) -> float:
    """By hand, it is that of the quicker staging. A wrong answer has no time."""
    if mishap(results, path, contender):
        return math.nan
    names = ("device", "pinned") if contender == "hand" else (contender,)
    times = (results.median(path, name) for name in names)
    return min((time for time in times if not math.isnan(time)), default=math.nan)


def mishap(results: Results, path: str, contender: str) -> str:
    found = (
        text for name, text in MISHAPS.items() if f"{path}/{contender}/{name}" in results.samples
    )
    return next(found, "")


def cell(results: Results, path: str, contender: str, unit: str = "") -> str:
    time = number(time_of(results, path, contender))
    return time + unit if time else mishap(results, path, contender)


def members(setup: str, group: str) -> list[Case]:
    return cases.WITHOUT_CUDA if setup.endswith("no-cuda") else GROUPS[group]


@dataclass(frozen=True)
class Ratio:
    """memlocus's time over that of its quickest rival; infinite if memlocus failed."""

    value: float
    path: str
    rival: str


def ratios(results: Results) -> list[Ratio]:
    found = []
    for setup, mode, group in product(SETUPS, MODES, GROUPS):
        for case in members(setup, group):
            path = f"calls/{setup}/{mode}/{group}/{case}"
            times = {who: time_of(results, path, who) for who in CONTENDERS | HOST_CONTENDERS}
            ours = times.pop("memlocus")
            rivals = [(time, who) for who, time in times.items() if not math.isnan(time)]
            if mishap(results, path, "memlocus"):
                found.append(Ratio(math.inf, path, ""))
            elif rivals and not math.isnan(ours):
                found.append(Ratio(ours / min(rivals)[0], path, min(rivals)[1]))
    return sorted(found, key=lambda ratio: -ratio.value)


def ratio_table(results: Results) -> str:
    columns = CONTENDERS | HOST_CONTENDERS
    return measured_columns(
        ["Case, worst first; times in us", "ratio", "over", *columns.values()],
        (
            [
                ratio.path.removeprefix("calls/"),
                number(ratio.value),
                columns.get(ratio.rival, ""),
                *(cell(results, ratio.path, who) for who in columns),
            ]
            for ratio in ratios(results)
        ),
    )


def targets(results: Results) -> Iterator[Target]:
    """The table of ratios stands in for them."""
    del results
    yield from ()


def times_table(results: Results, setup: str, group: str, title: str) -> str:
    columns = list(product(MODES, HOST_CONTENDERS if group == "host" else CONTENDERS))
    names = CONTENDERS | HOST_CONTENDERS
    return measured_columns(
        [
            f"us, {title}{SETUPS[setup]}",
            *(names[who] + (", MPS" if mode == "mps" else "") for mode, who in columns),
        ],
        (
            [
                case.label(),
                *(
                    cell(results, f"calls/{setup}/{mode}/{group}/{case}", who)
                    for mode, who in columns
                ),
            ]
            for case in members(setup, group)
        ),
    )


def tables(results: Results) -> Iterator[str]:
    """For the manual."""
    for (group, title), setup in product({"core": "", "host": "host memory, "}.items(), SETUPS):
        yield times_table(results, setup, group, title)


def family_tables(results: Results) -> Iterator[str]:
    """For each family, the range of its cases' ratios to the hand-written code."""

    def spread(setup: str, mode: str, group: str, family: str) -> str:
        paths = [f"calls/{setup}/{mode}/{group}/{c}" for c in GROUPS[group] if c.family == family]
        every = (time_of(results, p, "memlocus") / time_of(results, p, "hand") for p in paths)
        known = sorted(ratio for ratio in every if not math.isnan(ratio))
        failed = next(filter(None, (mishap(results, path, "memlocus") for path in paths)), "")
        return failed or (f"{number(known[0])} to {number(known[-1])}" if known else "")

    columns = list(product(SETUPS, MODES))
    for group, language in (("families", "C"), ("mpi4py", "mpi4py")):
        yield measured_columns(
            [
                f"memlocus over by hand, {language}",
                *(f"{SETUPS[s]}, {MODES[m]}" for s, m in columns),
            ],
            (
                [label, *(spread(*column, group, family) for column in columns)]
                for family, label in cases.CALLS.items()
            ),
        )


def growth_tables(results: Results) -> Iterator[str]:
    scales = {"first": 1e-3, "memlocus": 1e-3, "resident": 1, "gpu": 1}
    for setup, label in SETUPS.items():
        path = f"calls/{setup}/no-mps/growth"
        yield figures(
            [
                f"Growth, {label}",
                "types and first call, ms",
                "later calls, ms",
                "host MiB",
                "GPU MiB",
            ],
            (
                (
                    case.label(),
                    [by * results.median(path, case, name) for name, by in scales.items()],
                )
                for case in cases.GROWTH
            ),
        )
