"""A 16 MiB message from PyTorch's and CuPy's arrays, through mpi4py: see frameworks.py."""

import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import product

from . import jobs
from .jobs import CONTENDERS, STACKS, Job
from .large_messages import BOUND, COLUMNS, amount_of_work, rows, worst_over_stock
from .messages import PMLS
from .results import Results, Target, measured_columns
from .session import HERE, Session

# The label, the module and its settings.
ALLOCATORS = {
    "expandable": (
        "PyTorch, expandable segments",
        "torch",
        ("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",),
    ),
    "torch-async": (
        "PyTorch, `cudaMallocAsync`",
        "torch",
        ("PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync",),
    ),
    "cupy-async": ("CuPy, async pool", "cupy", ()),
}
KINDS = {"own": "its array", "malloc": "`cudaMalloc`"}


def has_modules(python: str, *modules: str) -> bool:
    probe = f"import importlib.util as u; exit(not all(map(u.find_spec, {modules})))"
    return subprocess.run([python, "-c", probe], check=False).returncode == 0


def measure(session: Session, results: Results) -> None:
    """The frameworks need a real GPU."""
    if not (session.platform.on_gpu and session.platform.launcher):
        return
    python = os.environ.get("MLC_MPI4PY", sys.executable)
    library = f"MPI4PY_LIBMPI={os.environ['MLC_CUDA_MPI']}/lib/libmpi.so.40"
    program = (python, "-B", str(HERE / "frameworks.py"))
    paths, planned = [], []
    for name, (_, module, settings) in ALLOCATORS.items():
        pmls = [pml for pml in PMLS if session.admits(f"{pml}/{name}")]
        for pml, contender in product(
            pmls if has_modules(python, "mpi4py", module) else (), CONTENDERS
        ):
            arguments = (*amount_of_work(session, contender), module)
            paths.append(f"frameworks/{pml}/{name}/{contender}")
            planned.append(Job(pml, contender, program, arguments, (library, *settings)))
    outcomes = []
    for _ in range(session.repetitions):
        for outcome, path in zip(jobs.run_in_turn(session, planned), paths, strict=True):
            outcomes.append(outcome)
            outcome.add_rows(results, path)
    jobs.require_success(outcomes)


def targets(results: Results) -> Iterator[Target]:
    for pml, (name, (label, _, _)) in product(PMLS, ALLOCATORS.items()):
        ratio = worst_over_stock(results, f"frameworks/{pml}/{name}", KINDS)
        yield Target(f"{label}: worst time over stock's, {STACKS[pml]}", ratio, "at most", BOUND)


def tables(results: Results) -> Iterator[str]:
    for pml in PMLS:
        yield measured_columns(
            [f"us per 16 MiB through mpi4py, {STACKS[pml]}", *COLUMNS],
            (
                [f"{label}: {kind}", *cells]
                for name, (label, _, _) in ALLOCATORS.items()
                for kind, *cells in rows(results, f"frameworks/{pml}/{name}", KINDS)
            ),
        )
