"""Driver calls with and without memlocus's hooks, and lookups with no driver: see hooks.cpp."""

import math
from collections.abc import Iterator

from .results import Results, Target, figures
from .session import Session

LIVE = {
    "0": "no buffers",
    "plain:7500": "7,500 plain",
    "plain:100000": "100,000 plain",
    "pooled:7500": "7,500 from a pool",
    "pooled:100000": "100,000 from a pool",
}
TEARDOWNS = {
    "module": "Module load and unload",
    "pool": "CUDA pool create and destroy",
    "retain": "Primary context retain and release",
    "retain-busy": "Retain and release beside 64 MiB frees",
    "context": "Create and destroy a second context",
}
PAIRS = {"alloc": "`cuMemAlloc` and free", "async": "`cuMemAllocAsync` and free"}
THREADS = {"threads:1": "1 thread", "threads:8": "8 threads", "threads:64": "64 threads"}


def measure(session: Session, results: Results) -> None:
    """The program takes the best of several bursts itself, so it runs once."""
    command = [session.program("hooks"), "--rows", session.row_filter or ""]
    command += ["--smoke"] if session.smoke else ["--bursts", str(max(5, session.repetitions))]
    for line in session.platform.run(*command).splitlines():
        row, baseline, memlocus, _ = line.split()
        results.add(f"hooks/{row}/baseline", float(baseline))
        results.add(f"hooks/{row}/memlocus", float(memlocus))


def times(results: Results, operation: str, case: str, unit: float = 1) -> list[float]:
    """The baseline's time, memlocus's, and their ratio."""
    baseline, memlocus = (
        results.median("hooks", operation, case, who) for who in ("baseline", "memlocus")
    )
    return [baseline / unit, memlocus / unit, memlocus / baseline]


def targets(results: Results) -> Iterator[Target]:
    for operations, cases, bound in ((TEARDOWNS, LIVE, 1.5), (PAIRS, THREADS, 1.3)):
        for operation, label in operations.items():
            ratios = (times(results, operation, case)[2] for case in cases)
            worst = max((ratio for ratio in ratios if not math.isnan(ratio)), default=math.nan)
            yield Target(f"{label}, worst time over unhooked", worst, "at most", bound)


def tables(results: Results) -> Iterator[str]:
    for title, operations, cases in (
        ("us, by the buffers that are live", TEARDOWNS, LIVE),
        ("us for each pair of all threads", PAIRS, THREADS),
    ):
        yield figures(
            [title, "unhooked", "memlocus", "ratio"],
            (
                (f"{label}, {detail}", times(results, operation, case, unit=1000))
                for operation, label in operations.items()
                for case, detail in cases.items()
            ),
        )
    yield figures(
        ["ns per `mlc_kind` of a host pointer", "attached", "no driver", "ratio"],
        ((label, times(results, "no-driver", case)) for case, label in THREADS.items()),
    )
