"""MPI calls under memlocus, beside hand-written code and beside stock: see calls/main.c."""

import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from . import batches, cases
from .batches import PYTHON, Batch, allocator
from .call_tables import SETUPS, tables, targets
from .cases import GROUPS, MIB, Case
from .messages import WITHOUT_CUDA
from .results import Results
from .session import Session

__all__ = ["measure", "tables", "targets"]

# Stock MVAPICH crashes on these, so each gets a job of its own.
APART = {"mvapich": ("pool", "vmm")}


@cache
def has_file(package: str, pattern: str = "__init__.py") -> bool:
    probe = (
        f"import glob, importlib.util as u; found = u.find_spec('{package}'); "
        f"exit(not (found and glob.glob(found.submodule_search_locations[0] + '/{pattern}')))"
    )
    return subprocess.run([PYTHON, "-c", probe], check=False).returncode == 0


def can_run(session: Session, setup: str, group: str, case: Case) -> bool:
    on_gpu = session.platform.on_gpu
    if not on_gpu and (case.size * case.pieces > 16 * MIB or case.blocks() > 60_000):
        return False
    if group != "mpi4py":
        return True
    # Only mpi4py's wheel serves more than one MPI.
    binding = has_file("mpi4py", "MPI.mpich.*" if setup == "mvapich" else "MPI.*")
    return binding and (not on_gpu or has_file("torch" if case.memory == "vmm" else "cupy"))


def suits_stock(group: str, case: Case) -> bool:
    """Stock takes some 10 us for each block of a datatype."""
    if group in ("core", "host"):
        return True
    wanted = group == "families" or (group == "mpi4py" and case.family == "send")
    return wanted and case.blocks() <= 1000 and case.size * case.pieces <= 16 * MIB


def plan(session: Session, mode: str, setup: str) -> Iterator[Batch]:
    groups = {"core": cases.WITHOUT_CUDA} if setup.endswith("no-cuda") else GROUPS
    chosen = [
        (group, case)
        for group, members in groups.items()
        for case in members
        if session.admits(f"{setup}/{mode}/{group}/{case}")
        and (mode == "no-mps" or group not in ("host", "growth"))
        and can_run(session, setup, group, case)
    ]
    members_of: dict[tuple[str, str, str], list[tuple[str, Case]]] = {}
    # Host messages come first, so that the jobs that are compared have the same past.
    for group, case in sorted(chosen, key=lambda each: each[0] != "host"):
        kind = group if group in ("mpi4py", "growth") else "c"
        keys = [("memlocus", kind, "")]
        if group == "host":
            keys += [(who, kind, "") for who in ("unrouted", *(["other"] if session.other else []))]
        apart = allocator(case) if allocator(case) in APART.get(setup, ()) else ""
        crashes = apart or setup.endswith("no-cuda")
        # One crash of each kind is enough.
        if suits_stock(group, case) and not (crashes and (mode == "mps" or group != "core")):
            keys.append(("stock", kind, apart))
        for key in keys:
            members_of.setdefault(key, []).append((f"calls/{setup}/{mode}/{group}/{case}", case))
    for (contender, kind, _), members in members_of.items():
        yield batch_for(setup, contender, kind, members)


def batch_for(setup: str, contender: str, kind: str, members: list[tuple[str, Case]]) -> Batch:
    """The kind is c, mpi4py or growth."""
    stack = setup.removesuffix("-no-cuda")
    ways = "plain,device,pinned"
    settings: tuple[str, ...] = ()
    if stack != setup:
        ways, settings = "plain,pinned", (*WITHOUT_CUDA[stack],)
    if contender != "memlocus":
        ways = "plain"
    if kind == "growth":
        return Batch(stack, contender, "plain,growth", tuple(members), settings, seconds=15)
    if kind == "mpi4py":
        settings = (*settings, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True")
        if (prefix := Path(PYTHON).parent.parent).joinpath("conda-meta").is_dir():
            settings = (*settings, f"CONDA_PREFIX={prefix}")  # for CuPy
    return Batch(stack, contender, ways, tuple(members), settings, in_python=kind == "mpi4py")


def measure(session: Session, results: Results) -> None:
    batches.measure(
        session, results, lambda mode: [b for setup in SETUPS for b in plan(session, mode, setup)]
    )
