"""The list of benchmarks, and their joint report in Markdown."""

import math
from collections.abc import Iterator
from typing import Protocol

from . import (
    call_tables,
    calls,
    footprint,
    halo,
    hooks,
    lookups,
    messages,
    million,
    pairs,
    pools,
    reductions,
    stencil,
    sweep,
)
from .results import Results, Target, table
from .session import Session


class Benchmark(Protocol):
    """What a benchmark's module provides."""

    def measure(self, session: Session, results: Results) -> None: ...
    def targets(self, results: Results) -> Iterator[Target]: ...
    def tables(self, results: Results) -> Iterator[str]: ...


BENCHMARKS: dict[str, Benchmark] = {
    "lookups": lookups,
    "pairs": pairs,
    "hooks": hooks,
    "messages": messages,
    "calls": calls,
    "sweep": sweep,
    "reductions": reductions,
    "stencil": stencil,
    "halo": halo,
    "pools": pools,
    "million": million,
    "footprint": footprint,
}


def machine(results: Results) -> str:
    return "".join(f"- {name}: {value}\n" for name, value in results.machine.items())


def report(results: Results) -> str:
    targets = (target for each in BENCHMARKS.values() for target in each.targets(results))
    parts = [
        call_tables.ratio_table(results),
        machine(results),
        table(
            ["Measure", "Result", "Required", "Verdict"],
            (target.row() for target in targets if not math.isnan(target.value)),
        ),
        *(part for each in BENCHMARKS.values() for part in each.tables(results)),
        *call_tables.family_tables(results),
        *call_tables.growth_tables(results),
    ]
    return "\n".join(part for part in parts if part)
