"""A whole job, a stencil with a halo exchange: see halo.c."""

from collections.abc import Iterator
from itertools import product

from . import jobs
from .jobs import RANKS, STACKS, Job
from .messages import PMLS
from .results import Results, Target, measured_columns, number
from .session import Session

# The label, the contender and the kind of memory.
VERSIONS = {
    "stock": ("`cudaMallocAsync`, stock", "stock", "async"),
    "tuned": ("tuned", "tuned", "async"),
    "memlocus": ("memlocus", "memlocus", "async"),
    "report": ("memlocus with `--report`", "report", "async"),
    "malloc": ("`cudaMalloc`, stock", "stock", "malloc"),
}
SPANS = {"work": "first allocation to last free", "wall": "launch to exit"}


def measure(session: Session, results: Results) -> None:
    programs = jobs.build(session, PMLS, "halo")
    side_depth_steps = ("2048", "16", "100") if session.platform.on_gpu else ("256", "2", "100")
    if session.smoke:
        side_depth_steps = ("256", "2", "3")
    outcomes = []
    for _, pml, ranks, version in product(range(session.repetitions), programs, RANKS, VERSIONS):
        _, contender, kind = VERSIONS[version]
        job = Job(pml, contender, (programs[pml],), (kind, *side_depth_steps), ranks=ranks)
        outcomes.append(jobs.run_alone(session, job))
        for span, value in outcomes[-1].figures().items():
            results.add(f"halo/{pml}/{ranks}/{span}/{version}", value)
    jobs.require_success(outcomes)


def targets(results: Results) -> Iterator[Target]:
    for pml, ranks in product(PMLS, RANKS):
        path = f"halo/{pml}/{ranks}/work"
        ratio = results.median(path, "memlocus") / results.median(path, "stock")
        measure = f"Halo job, memlocus over stock, {ranks} ranks, {STACKS[pml]}"
        yield Target(measure, ratio, "at most", 1.05)
        ratio = results.median(path, "report") / results.median(path, "memlocus")
        measure = f"Halo job, with `--report` over without, {ranks} ranks, {STACKS[pml]}"
        yield Target(measure, ratio, "at most", 1.03)


def tables(results: Results) -> Iterator[str]:
    for span, label in SPANS.items():
        yield measured_columns(
            [f"Halo job, ms from {label}", *(VERSIONS[version][0] for version in VERSIONS)],
            (
                [
                    f"{ranks} ranks, {STACKS[pml]}",
                    *(number(results.median("halo", pml, ranks, span, each)) for each in VERSIONS),
                ]
                for pml, ranks in product(PMLS, RANKS)
            ),
        )
