"""cudaMallocAsync + cudaFreeAsync under each contender's hooks: see pairs.cpp."""

import math
import os
import random
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from .results import Results, Target, figures
from .session import Failure, Session

CONTENDERS = {
    "unhooked": "unhooked",
    "memlocus": "memlocus, no handler",
    "feeding": "memlocus feeding UCX",
    "stock": "stock UCX's hooks",
}
PAIRS_PER_BURST = 1000


def burst(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), b"%d\n" % PAIRS_PER_BURST)
    answer = process.stdout.readline()
    if not answer:
        raise Failure(f"status {process.wait()} from: {process.args!r}")
    try:
        return float(answer)
    except ValueError:
        process.kill()  # it is waiting for the next count
        raise Failure(f"{answer!r} in place of a time from: {process.args!r}") from None


def measure(session: Session, results: Results) -> None:
    """Each sample is one process's median burst. Address layout alone moves it by a few percent."""
    platform = session.platform
    contenders = list(CONTENDERS) if platform.launcher else ["unhooked", "memlocus"]
    core = max(os.sched_getaffinity(0))

    def start(contender: str) -> "subprocess.Popen[str]":
        prefix = platform.under_memlocus() if contender == "feeding" else []
        return subprocess.Popen(
            [*prefix, session.program("pairs"), contender],
            env=platform.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    for _ in range(session.repetitions):
        with ExitStack() as stack:
            processes = {name: stack.enter_context(start(name)) for name in contenders}
            for process in processes.values():
                burst(process)
                os.sched_setaffinity(process.pid, {core})
            bursts: dict[str, list[float]] = {name: [] for name in contenders}
            for _ in range(1 if session.smoke else 100):
                for name in random.sample(contenders, len(contenders)):
                    bursts[name].append(burst(processes[name]))
        for name, times in bursts.items():
            results.add(f"pairs/{name}", statistics.median(times))


def added(results: Results, contender: str) -> float:
    """Compares processes that ran side by side, since the driver drifts between repetitions."""
    hooked, unhooked = (results.samples.get(f"pairs/{who}", []) for who in (contender, "unhooked"))
    differences = [one - other for one, other in zip(hooked, unhooked)]
    return statistics.median(differences) if differences else math.nan


def targets(results: Results) -> Iterator[Target]:
    share = 100 * added(results, "memlocus") / results.median("pairs/unhooked")
    yield Target("Added to an allocation and its free, no handler", share, "at most", 15, "%")
    ratio = added(results, "feeding") / added(results, "stock")
    yield Target("Added when feeding UCX, over what stock's hooks add", ratio, "under", 1)


def tables(results: Results) -> Iterator[str]:
    yield figures(
        ["`cudaMallocAsync` + `cudaFreeAsync`", "ns", "ns added"],
        (
            (label, [results.median("pairs", name), added(results, name)])
            for name, label in CONTENDERS.items()
        ),
    )
