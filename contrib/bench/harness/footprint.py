"""memlocus's own memory, on the simulated driver: see footprint.cpp."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from .results import Results, Target, figures
from .session import Session

STAGES = ("as allocated", "after 1,000,000 replacements", "after 2,000,000")


def measure(session: Session, results: Results) -> None:
    live = 1000 if session.smoke else 1_000_000

    def growth(contender: str) -> list[int]:
        command = [session.program("footprint"), contender, str(live), str(len(STAGES) - 1)]
        return [int(word) for word in session.simulation.run(*command).split()]

    with ThreadPoolExecutor() as pool:
        unhooked, hooked = pool.map(growth, ("unhooked", "memlocus"))
    for stage in range(len(STAGES)):
        results.add(f"footprint/{stage}", (hooked[stage] - unhooked[stage]) / live)


def targets(results: Results) -> Iterator[Target]:
    each = [results.median("footprint", stage) for stage in range(len(STAGES))]
    yield Target(
        "Memory per allocation, 1,000,000 live (simulated)", max(each), "at most", 160, " B"
    )
    yield Target(
        "Its growth in the last 1,000,000 replacements", each[2] - each[1], "at most", 2, " B"
    )


def tables(results: Results) -> Iterator[str]:
    yield figures(
        ["Resident memory, 1,000,000 live (simulated)", "bytes per allocation"],
        ((label, [results.median("footprint", stage)]) for stage, label in enumerate(STAGES)),
    )
