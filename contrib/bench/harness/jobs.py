"""MPI jobs under each CUDA-aware stack, stock or under memlocus: see stack.sh."""

import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

from . import mps
from .session import HERE, Failure, Session
from .tuning import TUNED

STACKS = {
    "ucx": "`pml ucx`",
    "ob1": "`pml ob1`",
    "ompi4": "Open MPI 4.1",
    "mvapich": "MVAPICH",
}
RANKS = (2, 4)  # of the benchmarks that take more than two
MAIN_STACKS = ("ucx", "ob1", "mvapich")
# Of `memlocus run`. "other" is another build of memlocus, and any further contender is stock.
RUN_OPTIONS = {
    "memlocus": (),
    "report": ("--report",),
    "unrouted": ("--no-zero-copy",),
    "own-mps": ("--mps",),
}
PAUSE = "pause"
MISSING_STACK = 77
TIME_LIMIT_SECONDS = 30  # for a job that has started up


@dataclass(frozen=True)
class Job:
    stack: str
    contender: str
    program: tuple[str, ...]
    arguments: tuple[str, ...]
    settings: tuple[str, ...] = ()
    ranks: int = 2


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: int
    output: str

    def samples(self) -> dict[str, list[float]]:
        found: dict[str, list[float]] = {}
        for each in re.findall(r'\{".*\}', self.output):
            for name, value in json.loads(each).items():
                found.setdefault(name, []).append(value)
        return found

    def figures(self) -> dict[str, float]:
        return {name: values[-1] for name, values in self.samples().items()}

    def failure(self) -> str:
        job = f"{self.job.program[-1]}, {self.job.stack}, {self.job.contender}, {self.job.ranks} ranks"
        return f"status {self.status} from {job}:\n{self.output[-3000:]}"


def fits(stack: str, ranks: int) -> bool:
    """A waiting rank of MVAPICH never yields, so a call takes seconds if ranks share processors."""
    return stack != "mvapich" or ranks <= len(os.sched_getaffinity(0))


def start(session: Session, stack: str, *words: str) -> "subprocess.Popen[str]":
    """timeout passes a signal on to its whole process group."""
    platform = session.platform
    given = {
        "MLC_BUILD": str(session.build),
        "MLC_SCRATCH": tempfile.mkdtemp(dir=platform.scratch),
        "MLC_GPU": "yes" if platform.on_gpu else "no",
    }
    return subprocess.Popen(
        ["timeout", "--kill-after=5", "300", str(HERE / "stack.sh"), stack, *words],
        env={**os.environ, **given},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def build(session: Session, stacks: Iterable[str], program: str) -> dict[str, str]:
    """The program's path for each stack that is installed and that --filter admits."""
    return build_on(session, [stack for stack in stacks if session.admits(stack)], program)


def build_on(session: Session, wanted: list[str], program: str) -> dict[str, str]:
    def build_for(stack: str) -> str | None:
        directory = session.platform.scratch / stack
        directory.mkdir(exist_ok=True)
        compiler = start(session, stack, "build", str(directory), program)
        messages, _ = compiler.communicate()
        if compiler.returncode not in (0, MISSING_STACK):
            raise Failure(f"{program} does not build for {stack}:\n{messages}")
        if compiler.returncode == MISSING_STACK:
            print(f"contrib/bench/run: leaving out {stack}: {messages.strip()}", file=sys.stderr)
            return None
        return str(directory / program)

    with ThreadPoolExecutor() as threads:
        paths = zip(wanted, threads.map(build_for, wanted), strict=True)
        return {stack: path for stack, path in paths if path}


def launch(session: Session, job: Job, *first_arguments: str) -> "subprocess.Popen[str]":
    options = RUN_OPTIONS.get(job.contender)
    memlocus = [] if options is None else session.platform.under_memlocus(*options)
    if job.contender == "other":
        libraries = f"{session.other}/src/api/.libs:{session.other}/src/adapter/.libs"
        script = 'LD_LIBRARY_PATH=$0:$LD_LIBRARY_PATH exec "$@"'
        memlocus = [
            "sh",
            "-c",
            script,
            libraries,
            f"{session.other}/src/tools/.libs/memlocus",
            "run",
            "--",
        ]
    tuning = TUNED[job.stack] if job.contender == "tuned" else ()
    command = [*tuning, *job.settings, *memlocus, *job.program, *first_arguments, *job.arguments]
    return start(session, job.stack, "run", str(job.ranks), *command)


def finish(job: Job, process: "subprocess.Popen[str]", so_far: str = "") -> Outcome:
    try:
        output, _ = process.communicate(timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.terminate()
        output = process.communicate()[0] + "\nIt ran out of time."
    return Outcome(job, process.returncode, so_far + output)


def run_alone(session: Session, job: Job) -> Outcome:
    return finish(job, launch(session, job))


def output_until_ready(process: "subprocess.Popen[str]") -> str:
    """Reads past no buffer, since communicate() would miss what that held."""
    assert process.stdout
    output = b""
    while b"ready\n" not in output and (more := os.read(process.stdout.fileno(), 4096)):
        output += more
    return output.decode(errors="replace")


def run_in_turn(session: Session, jobs: list[Job]) -> Iterator[Outcome]:
    """The jobs start up together, which takes most of their time, and then run one at a time.

    Each gets a locked file as its first argument, says "ready", and sleeps until it can lock that.
    When it is done it does so again, with ".end" added to the name. At each PAUSE among its
    arguments it does so with ".1", ".2" and so on, and the other jobs have a turn meanwhile.
    """
    gates = Path(tempfile.mkdtemp(dir=session.platform.scratch))
    with ExitStack() as cleanup:

        def locked(name: str) -> TextIO:
            file = cleanup.enter_context((gates / name).open("w"))
            fcntl.flock(file, fcntl.LOCK_EX)
            return file

        turns = [
            [locked(f"{at}.{n}" if n else str(at)) for n in range(1 + job.arguments.count(PAUSE))]
            for at, job in enumerate(jobs)
        ]
        last_files = [locked(f"{at}.end") for at in range(len(jobs))]
        processes = [launch(session, job, str(gates / str(at))) for at, job in enumerate(jobs)]
        for process in processes:
            cleanup.callback(process.terminate)
        outputs = [output_until_ready(process) for process in processes]
        for files in zip_longest(*turns):
            for at, file in enumerate(files):
                if file:
                    file.close()
                    outputs[at] += output_until_ready(processes[at])
        for file in last_files:
            file.close()
        for job, process, output in zip(jobs, processes, outputs, strict=True):
            yield finish(job, process, output)


def run_in_waves(session: Session, mode: str, jobs: list[Job]) -> list[Outcome]:
    """As run_in_turn, with no more ranks alive at once than the mode allows."""
    waves: list[list[Job]] = [[]]
    for job in jobs:
        if mode == "mps" and sum(each.ranks for each in (*waves[-1], job)) > mps.MOST_CLIENTS:
            waves.append([])
        waves[-1].append(job)
    return [outcome for wave in waves for outcome in run_in_turn(session, wave)]


def require_success(outcomes: Iterable[Outcome]) -> None:
    failures = [outcome.failure() for outcome in outcomes if outcome.status != 0]
    if failures:
        raise Failure("\n".join(failures))
