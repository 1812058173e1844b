"""The slab pool's speed and footprint: see pools.cpp."""

import json
from collections.abc import Iterator

from .results import Results, Target, figures
from .session import Session

ALLOCATORS = {
    "slab": "slab pool",
    "async": "`cudaMallocAsync`",
    "cub": "`cub::CachingDeviceAllocator`",
}
HOOKS = {"unhooked": "without `mlc_init`", "memlocus": "with it"}
PEAKS = {"used": "in use", "slab": "slab pool", "cuda": "CUDA's pool"}
TRACES = (1, 2, 3)


def measure(session: Session, results: Results) -> None:
    """The contenders take turns within each process, so one process is enough for each."""
    platform = session.platform
    bursts, steps = ("1", "200") if session.smoke else ("100", "20000")
    for hooks in HOOKS:
        traces = str(len(TRACES) if hooks == "unhooked" else 0)
        report = platform.run(session.program("pools"), hooks, bursts, traces, steps)
        for name, value in json.loads(report).items():
            results.add(f"pools/{hooks}/{name}", value)


def peak(results: Results, trace: int, name: str) -> float:
    return results.median("pools/unhooked", trace, name)


def targets(results: Results) -> Iterator[Target]:
    ours = max(results.median("pools", hooks, "slab") for hooks in HOOKS)
    for other, floor in (("async", 5), ("cub", 1)):
        gain = min(results.median("pools", hooks, other) for hooks in HOOKS) / ours
        yield Target(f"Slab pool faster than {ALLOCATORS[other]}", gain, "at least", floor)
    ratio = max(peak(results, trace, "slab") / peak(results, trace, "cuda") for trace in TRACES)
    yield Target("Peak reserved memory, slab pool over CUDA's pool", ratio, "at most", 1.25)


def tables(results: Results) -> Iterator[str]:
    yield figures(
        ["ns per allocation and free on one stream", *HOOKS.values()],
        (
            (label, [results.median("pools", hooks, name) for hooks in HOOKS])
            for name, label in ALLOCATORS.items()
        ),
    )
    yield figures(
        ["Peak MiB", *PEAKS.values()],
        ((f"Trace {trace}", [peak(results, trace, name) for name in PEAKS]) for trace in TRACES),
    )
