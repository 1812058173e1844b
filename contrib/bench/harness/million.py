"""Lookups among a million allocations, on the simulated driver. They join the lookups' tables."""

from collections.abc import Iterator

from .lookups import SIMULATED_LIVE, run
from .results import Results, Target
from .session import Session


def measure(session: Session, results: Results) -> None:
    live = (16 if session.smoke else SIMULATED_LIVE,)
    for contender in ("memlocus", "ucx"):
        run(session, results, session.simulation, contender, live, "(device|mmap).*quiet.*:[18]$")


def targets(results: Results) -> Iterator[Target]:
    return iter(())


def tables(results: Results) -> Iterator[str]:
    return iter(())
