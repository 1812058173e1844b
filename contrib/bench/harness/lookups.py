"""Lookups of random interior pointers: see lookups.cpp."""

import json
import math
from collections.abc import Iterator
from itertools import product

from .results import Results, Target, figures
from .session import Platform, Session

CALLS = {
    "empty": "empty call",
    "mlc_is_host": "`mlc_is_host`",
    "mlc_kind": "`mlc_kind`",
    "mlc_query": "`mlc_query`",
    "ucx": "UCX",
    "driver": "driver",
}
SOURCES = ("device", "heap", "mmap")
LIVE = (16, 1024, 65536)
SIMULATED_LIVE = 1_000_000
THREADS = (1, 2, 4, 8, 16)
# Only what the tables show.
SHOWN = "/quiet/.*threads:[18]$|device/1024/"


def run(
    session: Session,
    results: Results,
    platform: Platform,
    contender: str,
    live: tuple[int, ...],
    selection: str,
) -> None:
    if contender == "ucx" and not platform.launcher:
        return
    report = platform.run(
        session.program("lookups"),
        f"--benchmark_filter={session.row_filter or selection}",
        f"--benchmark_min_time={0.0001 if session.smoke else 0.02}",
        f"--benchmark_repetitions={session.repetitions}",
        "--benchmark_format=json",
        contender,
        *map(str, live),
    )
    for row in json.loads(report)["benchmarks"] if report.strip() else []:
        if row["run_type"] == "iteration":
            name = row["run_name"].split("/real_time")[0]
            results.add(f"lookups/{name}/{row['threads']}", row["ns"])


def measure(session: Session, results: Results) -> None:
    live, selection = ((1024,), "threads:[12]$") if session.smoke else (LIVE, SHOWN)
    for contender in ("memlocus", "ucx", "driver"):
        run(session, results, session.platform, contender, live, selection)


def targets(results: Results) -> Iterator[Target]:
    """Each is the worst case among its kinds of pointer, at 1,024 and 65,536 live."""

    def ratios(slow: tuple[str, int], fast: tuple[str, int], sources: list[str]) -> list[float]:
        found = [
            results.median("lookups", slow[0], source, live, "quiet", slow[1])
            / results.median("lookups", fast[0], source, live, "quiet", fast[1])
            for source, live in product(sources, (1024, 65536))
        ]
        return [math.nan] if any(map(math.isnan, found)) else found

    for kind, sources in (("device", ["device"]), ("host", ["heap", "mmap"])):
        for ours, theirs, threads, floor in (
            *([("mlc_is_host", "ucx", 1, 8)] if kind == "host" else []),
            ("mlc_kind", "ucx", 1, 3 if kind == "host" else 5),
            ("mlc_kind", "ucx", 8, 200),
            ("mlc_query", "ucx", 1, 2),
            ("mlc_kind", "driver", 1, 1),
        ):
            on = "1 thread" if threads == 1 else f"{threads} threads"
            gain = min(ratios((theirs, threads), (ours, threads), sources))
            label = f"{CALLS[ours]} faster than {CALLS[theirs]}, {kind} pointers, {on}"
            yield Target(label, gain, "at least", floor)
        loss = max(ratios(("mlc_kind", 8), ("mlc_kind", 1), sources))
        yield Target(f"`mlc_kind` time on 8 threads over 1, {kind} pointers", loss, "at most", 1.1)


def tables(results: Results) -> Iterator[str]:
    def row(source: str, live: int, load: str, threads: int) -> list[float]:
        return [results.median("lookups", call, source, live, load, threads) for call in CALLS]

    def among(live: int) -> str:
        return f"{live:,} live" + (" (simulated)" if live == SIMULATED_LIVE else "")

    for threads, on in ((1, "1 thread"), (8, "each of 8 threads")):
        yield figures(
            [f"ns per lookup on {on}", *CALLS.values()],
            (
                (f"{source}, {among(live)}", row(source, live, "quiet", threads))
                for source, live in product(SOURCES, (*LIVE, SIMULATED_LIVE))
            ),
        )
    yield figures(
        ["ns per lookup on each thread, device, 1,024 live", *CALLS.values()],
        (
            (f"{threads}{beside}", row("device", 1024, load, threads))
            for load, beside in (("quiet", ""), ("churn", ", and one that allocates and frees"))
            for threads in THREADS
        ),
    )
