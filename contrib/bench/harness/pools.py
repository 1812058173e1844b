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
SCALING = {
    "fill": "Fill with 62,000-byte blocks, from one stream and from two",
    "destroy": "Destroy pools that have a block out, few and ten times as many",
}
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
    def gain(other: str, *case: str) -> float:
        return results.median("pools", *case, other) / results.median("pools", *case, "slab")

    label = f"Slab pool faster than {ALLOCATORS['async']}"
    yield Target(f"{label}, with `mlc_init`", gain("async", "memlocus"), "at least", 5)
    yield Target(f"{label}, without it", gain("async", "unhooked"), "at least", 2)
    worst = min(gain("async", hooks, "per-thread") for hooks in HOOKS)
    yield Target(f"{label}, on the per-thread stream", worst, "at least", 2)
    worst = min(gain("cub", hooks) for hooks in HOOKS)
    yield Target(f"Slab pool faster than {ALLOCATORS['cub']}", worst, "at least", 1)
    ratio = max(peak(results, trace, "slab") / peak(results, trace, "cuda") for trace in TRACES)
    yield Target("Peak reserved memory, slab pool over CUDA's pool", ratio, "at most", 1.25)


def tables(results: Results) -> Iterator[str]:
    for stream, prefix in (("one stream", ""), ("the per-thread stream", "per-thread/")):
        yield figures(
            [f"ns per allocation and free on {stream}", *HOOKS.values()],
            (
                (label, [results.median("pools", hooks, prefix + name) for hooks in HOOKS])
                for name, label in ALLOCATORS.items()
            ),
        )
    yield figures(
        ["ns per call", "first case", "second case"],
        (
            (label, [results.median("pools/unhooked", name, case) for case in ("plain", "hard")])
            for name, label in SCALING.items()
        ),
    )
    yield figures(
        ["Peak MiB", *PEAKS.values()],
        ((f"Trace {trace}", [peak(results, trace, name) for name in PEAKS]) for trace in TRACES),
    )
