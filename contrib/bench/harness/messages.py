"""Host messages, GPU messages and start-up under each stack: see messages.c."""

import math
from collections.abc import Iterator
from itertools import product

from . import jobs
from .jobs import STACKS, Job
from .results import Results, Target, figures
from .session import Session

PMLS = ("ucx", "ob1")
CONTENDERS = {"stock": "stock", "no-cuda": "CUDA support off", "memlocus": "memlocus"}
UCX_WITHOUT_CUDA = ("UCX_TLS=self,sm", "UCX_MODULES=^cuda")
OPEN_MPI_WITHOUT_CUDA = ("OMPI_MCA_opal_cuda_support=0", "OMPI_MCA_accelerator=null")
WITHOUT_CUDA = {
    "ucx": (*UCX_WITHOUT_CUDA, *OPEN_MPI_WITHOUT_CUDA, "OMPI_MCA_btl=self,sm"),
    "ob1": (*UCX_WITHOUT_CUDA, *OPEN_MPI_WITHOUT_CUDA, "OMPI_MCA_btl=self,sm"),
    "ompi4": ("OMPI_MCA_opal_cuda_support=0", "OMPI_MCA_btl=self,vader"),
    "mvapich": (*UCX_WITHOUT_CUDA, "MPIR_CVAR_ENABLE_GPU=0", "MVP_ENABLE_GPU=0"),
}
HOST_ROWS = {"allreduce": "8-byte host allreduce", "latency": "8-byte host latency"}
SIZES = {1 << 10: "1 KiB", 256 << 10: "256 KiB", 16 << 20: "16 MiB"}
KINDS = {"malloc": "`cudaMalloc`", "async": "`cudaMallocAsync`", "managed": "`cudaMallocManaged`"}
LARGE = f"malloc/{max(SIZES)}"
LATE_CUDA = {"mpi": "`MPI_Init` first", "host-message": "a host message first"}
GRACE = "UCX_MEM_BISTRO_GRACE_DURATION"
NOISE = 0.05  # what "no slower" allows for
BOUND = 1.1


def gpu_rows(stack: str) -> dict[str, str]:
    """A kind that goes by IPC, and one that is staged. Stock MVAPICH crashes on pool memory."""
    kinds = ("malloc", "managed" if stack == "mvapich" else "async")
    return {
        f"{kind}/{size}": f"{SIZES[size]} from {KINDS[kind]}"
        for kind, size in product(kinds, SIZES)
    }


def time_together(session: Session, results: Results, planned: dict[str, Job]) -> None:
    """`planned` has each job under the pattern of its samples' names."""
    outcomes = list(jobs.run_in_turn(session, list(planned.values())))
    for pattern, outcome in zip(planned, outcomes, strict=True):
        for row, value in outcome.figures().items():
            if row != "wall":
                results.add(pattern.format(row), value)
    jobs.require_success(outcomes)


def time_messages(session: Session, results: Results, stack: str, program: str) -> None:
    work = ("1", "0") if session.smoke else ("12", "1.5")

    def job(contender: str, first: str, *rows: str) -> Job:
        settings = WITHOUT_CUDA[stack] if contender == "no-cuda" else ()
        return Job(stack, contender, (program,), (first, *work, *rows), settings)

    # Host messages come last, when all that GPU messages set up is in place.
    every_row = (*gpu_rows(stack), *HOST_ROWS)
    planned = {
        "stock": job("stock", "cuda", *every_row),
        "memlocus": job("memlocus", "cuda", *every_row),
        "no-cuda": job("no-cuda", "no-cuda", *HOST_ROWS),
    }
    batches = [planned]
    if stack == "ob1":
        late = {f"{first}/memlocus": job("memlocus", first, LARGE) for first in LATE_CUDA}
        batches.append({**late, "mpi/stock": job("stock", "mpi", LARGE)})
    for batch in batches:
        named = {f"messages/{stack}/{{}}/{name}": each for name, each in batch.items()}
        time_together(session, results, named)


def time_start(session: Session, results: Results, stack: str, program: str) -> None:
    """stack.sh spares every job UCX's grace time. Only stock may keep that favour here."""
    stamp = ("bash", "-c", 'exec "$@" "$EPOCHREALTIME"', "rank")
    for contender, before in (("stock", ("env",)), ("memlocus", ("env", "-u", GRACE))):
        job = Job(stack, contender, (program,), ("start",), (*before, *stamp))
        outcome = jobs.run_alone(session, job)
        jobs.require_success([outcome])
        results.add(f"messages/{stack}/start/{contender}", outcome.figures()["start"])


def measure(session: Session, results: Results) -> None:
    programs = jobs.build(session, STACKS, "messages")
    for _, (stack, program) in product(range(session.repetitions), programs.items()):
        time_messages(session, results, stack, program)
        time_start(session, results, stack, program)


def targets(results: Results) -> Iterator[Target]:
    for stack, label in STACKS.items():

        def over(other: str, row: str, stack: str = stack) -> float:
            ours, theirs = (
                results.median("messages", stack, row, who) for who in ("memlocus", other)
            )
            return ours / theirs

        for row, name in HOST_ROWS.items():
            measured = f"{name} over CUDA support off, {label}"
            yield Target(measured, over("no-cuda", row), "at most", BOUND)
        ratios = [over("stock", row) for row in gpu_rows(stack)]
        worst = math.nan if any(map(math.isnan, ratios)) else max(ratios)
        yield Target(f"GPU message, worst time over stock's, {label}", worst, "at most", 1 + NOISE)
        measured = f"Exec to the end of `MPI_Init`, over stock with no grace time, {label}"
        yield Target(measured, over("stock", "start"), "at most", BOUND)

    cuda_first = results.median("messages/ob1", LARGE, "memlocus")
    for first, name in LATE_CUDA.items():
        ratio = results.median("messages/ob1", LARGE, first, "memlocus") / cuda_first
        yield Target(f"16 MiB with {name} over CUDA first, `pml ob1`", ratio, "at most", BOUND)


def tables(results: Results) -> Iterator[str]:
    for stack, label in STACKS.items():
        rows = {row: f"{name}, us" for row, name in (HOST_ROWS | gpu_rows(stack)).items()}
        for first, name in LATE_CUDA.items():
            rows[f"{LARGE}/{first}"] = f"{gpu_rows(stack)[LARGE]}, {name}, us"
        rows["start"] = "exec to the end of `MPI_Init`, ms"
        yield figures(
            [f"Two ranks, {label}", *CONTENDERS.values()],
            (
                (name, [results.median("messages", stack, row, who) for who in CONTENDERS])
                for row, name in rows.items()
            ),
        )
