"""Jobs of the program in calls/main.c, which are started anew after a case that fails."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from . import jobs, mps
from .cases import Case
from .jobs import Job, Outcome
from .results import Results
from .session import HERE, Failure, Session

PYTHON = os.environ.get("MLC_MPI4PY", sys.executable)
MOST_STARTS = 3  # of a job whose cases keep failing
RIVALS = ("stock", "ucc")  # whose failures are results


@dataclass(frozen=True)
class Batch:
    """The cases of one job, each with the path of its samples. A case may come several times."""

    stack: str
    contender: str
    ways: str
    cases: tuple[tuple[str, Case], ...]
    settings: tuple[str, ...] = ()
    ranks: int = 2
    seconds: int = 4  # that a case may take on a GPU
    in_python: bool = False
    milliseconds: int = 12  # for each way of a case to warm up, and as many to be timed
    turn: int = 0  # if set, the other jobs have a turn after this many cases


def allocator(case: Case) -> str:
    return case.memory.removeprefix("new-")


def words_for(batch: Batch) -> Iterator[str]:
    """The host's speed drifts, so a case of host memory has a turn of its own."""
    for done, (_, case) in enumerate(batch.cases, 1):
        yield str(case)
        if case.memory == "host" or (batch.turn and done % batch.turn == 0):
            yield jobs.PAUSE


def job_for(session: Session, batch: Batch, program: str, settings: tuple[str, ...]) -> Job:
    in_python = (PYTHON, "-B", str(HERE / "calls/calls.py"), f"{program}.so")
    seconds = batch.seconds if session.platform.on_gpu else 60
    limits = (str(0 if session.smoke else batch.milliseconds), str(seconds))
    return Job(
        batch.stack,
        batch.contender,
        in_python if batch.in_python else (program,),
        (batch.ways, *limits, *words_for(batch)),
        (*settings, *batch.settings),
        batch.ranks,
    )


def record(results: Results, batch: Batch, outcome: Outcome) -> tuple[Batch, list[str]]:
    """Returns the cases that are still to run after a crash, and the faults, except a rival's."""
    if "ready\n" not in outcome.output:
        return replace(batch, cases=()), [outcome.failure()]
    found, who = outcome.samples(), batch.contender
    faults, rest = [], []
    for at, (path, case) in enumerate(batch.cases):
        if not found.get(f"{case}/plain"):
            late = "ran out of time" in outcome.output
            results.add(f"{path}/{who}/{'late' if late else 'crashed'}", 1)
            faults.append(f"{path}: {who}, status {outcome.status}:\n{outcome.output[-600:]}")
            rest = [each for each in batch.cases[at + 1 :] if not fails_alike(who, case, each[1])]
            break
        if wrong := found.pop(f"{case}/wrong", None):
            results.add(f"{path}/{who}/wrong", 1)
            faults.append(f"{path}: wrong data in the job of {who}, by way {wrong[0]}")
        results.add(f"{path}/{who}", found[f"{case}/plain"].pop(0))
        for figure in ("device", "pinned", "first", "resident", "gpu"):
            if f"{case}/{figure}" in found:
                results.add(f"{path}/{figure}", found[f"{case}/{figure}"].pop(0))
    else:
        faults += [outcome.failure()] if outcome.status else []
    return replace(batch, cases=tuple(rest)), [] if who in RIVALS else faults


def fails_alike(contender: str, failed: Case, other: Case) -> bool:
    """Such a case is left out, since each new job costs a second or two."""
    if contender == "stock" and failed.family == "send" and failed.shape == "contiguous":
        return allocator(failed) == allocator(other)
    return failed.family == other.family and (contender == "stock" or failed.memory == other.memory)


def measure(session: Session, results: Results, plan: Callable[[str], Iterable[Batch]]) -> None:
    """`plan` gives the batches of a mode."""
    planned = {mode: list(plan(mode)) for mode in mps.modes(session)}
    stacks = {batch.stack for batches in planned.values() for batch in batches}
    programs = jobs.build_on(session, sorted(stacks), "calls")
    faults = []
    for _, mode in product(range(session.repetitions), planned):
        batches = [batch for batch in planned[mode] if batch.stack in programs]
        if not batches:
            continue
        with mps.settings_of(mode) as settings:
            for _ in range(MOST_STARTS):
                started = [job_for(session, b, programs[b.stack], settings) for b in batches]
                outcomes = zip(batches, jobs.run_in_waves(session, mode, started), strict=True)
                recorded = [record(results, *each) for each in outcomes]
                batches = [rest for rest, _ in recorded if rest.cases]
                faults += [fault for _, some in recorded for fault in some]
        faults += [
            f"{len(b.cases)} cases are left out, from {b.cases[0][0]} on"
            for b in batches
            if b.contender not in RIVALS
        ]
    if faults:
        raise Failure("\n".join(faults))
