"""MPI calls under memlocus, beside hand-written code and beside stock: see calls/main.c."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from . import cases, jobs, mps
from .call_tables import MODES, SETUPS, tables, targets
from .cases import GROUPS, MIB, Case
from .jobs import Job, Outcome
from .messages import WITHOUT_CUDA
from .results import Results
from .session import HERE, Failure, Session

__all__ = ["measure", "tables", "targets"]

PYTHON = os.environ.get("MLC_MPI4PY", sys.executable)
MILLISECONDS = 12  # for each way of a case to warm up, and as many to be timed
MOST_STARTS = 3  # of a job whose cases keep failing
# Stock MVAPICH crashes on these, so each gets a job of its own.
APART = {"mvapich": ("pool", "vmm")}


@dataclass(frozen=True)
class Batch:
    """The cases of one job, each with its group."""

    setup: str
    contender: str
    kind: str  # c, mpi4py or growth
    cases: tuple[tuple[str, Case], ...]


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


def allocator(case: Case) -> str:
    return case.memory.removeprefix("new-")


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
    batches: dict[tuple[str, str, str], list[tuple[str, Case]]] = {}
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
            batches.setdefault(key, []).append((group, case))
    for (contender, kind, _), members in batches.items():
        yield Batch(setup, contender, kind, tuple(members))


def stack_of(setup: str) -> str:
    return setup.removesuffix("-no-cuda")


def job_for(session: Session, batch: Batch, program: str, settings: tuple[str, ...]) -> Job:
    stack = stack_of(batch.setup)
    ways, command = "plain,device,pinned", [program]
    if stack != batch.setup:
        ways, settings = "plain,pinned", (*settings, *WITHOUT_CUDA[stack])
    if batch.contender != "memlocus":
        ways = "plain"
    if batch.kind == "growth":
        ways = "plain,growth"
    if batch.kind == "mpi4py":
        command = [PYTHON, "-B", str(HERE / "calls/calls.py"), f"{program}.so"]
        settings = (*settings, "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True")
        if (prefix := Path(PYTHON).parent.parent).joinpath("conda-meta").is_dir():
            settings = (*settings, f"CONDA_PREFIX={prefix}")  # for CuPy
    seconds = 60 if not session.platform.on_gpu else 15 if batch.kind == "growth" else 4
    limits = (str(0 if session.smoke else MILLISECONDS), str(seconds))
    names = (str(case) for _, case in batch.cases)
    return Job(stack, batch.contender, tuple(command), (ways, *limits, *names), settings)


def record(results: Results, mode: str, batch: Batch, outcome: Outcome) -> tuple[Batch, list[str]]:
    """Returns the cases that are still to run after a crash, and the faults, except stock's."""
    if "ready\n" not in outcome.output:
        return replace(batch, cases=()), [outcome.failure()]
    found, who = outcome.figures(), batch.contender
    faults, rest = [], []
    for at, (group, case) in enumerate(batch.cases):
        path = f"calls/{batch.setup}/{mode}/{group}/{case}"
        if f"{case}/plain" not in found:
            late = "ran out of time" in outcome.output
            results.add(f"{path}/{who}/{'late' if late else 'crashed'}", 1)
            faults.append(f"{path}: {who}, status {outcome.status}:\n{outcome.output[-600:]}")
            rest = [each for each in batch.cases[at + 1 :] if not fails_alike(who, case, each[1])]
            break
        if f"{case}/wrong" in found:
            results.add(f"{path}/{who}/wrong", 1)
            faults.append(
                f"{path}: wrong data in the job of {who}, by way {found[f'{case}/wrong']}"
            )
        results.add(f"{path}/{who}", found[f"{case}/plain"])
        for figure in ("device", "pinned", "first", "resident", "gpu"):
            if f"{case}/{figure}" in found:
                results.add(f"{path}/{figure}", found[f"{case}/{figure}"])
    else:
        faults += [outcome.failure()] if outcome.status else []
    return replace(batch, cases=tuple(rest)), [] if who == "stock" else faults


def fails_alike(contender: str, failed: Case, other: Case) -> bool:
    """Such a case is left out, since each new job costs a second or two."""
    if contender == "stock" and failed.family == "send" and failed.shape == "contiguous":
        return allocator(failed) == allocator(other)
    return failed.family == other.family and (contender == "stock" or failed.memory == other.memory)


def measure(session: Session, results: Results) -> None:
    modes = [
        mode
        for mode in MODES
        if mode == "no-mps" or (session.platform.on_gpu and mps.is_installed())
    ]
    planned = {
        mode: [each for setup in SETUPS for each in plan(session, mode, setup)] for mode in modes
    }
    stacks = {stack_of(batch.setup) for batches in planned.values() for batch in batches}
    programs = jobs.build_on(session, sorted(stacks), "calls")
    faults = []
    for _, mode in product(range(session.repetitions), modes):
        batches = [batch for batch in planned[mode] if stack_of(batch.setup) in programs]
        with mps.daemon() if batches and mode == "mps" else nullcontext(()) as settings:
            for _ in range(MOST_STARTS):
                started = [
                    job_for(session, b, programs[stack_of(b.setup)], settings) for b in batches
                ]
                outcomes = zip(batches, list(jobs.run_in_turn(session, started)), strict=True)
                recorded = [record(results, mode, *each) for each in outcomes]
                batches = [rest for rest, _ in recorded if rest.cases]
                faults += [fault for _, some in recorded for fault in some]
        faults += [
            f"{len(b.cases)} cases of {b.setup} are left out"
            for b in batches
            if b.contender != "stock"
        ]
    if faults:
        raise Failure("\n".join(faults))
