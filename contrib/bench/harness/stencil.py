"""A solver's step, with short halos and a sum: see stencil.c."""

from collections.abc import Iterator
from itertools import product

from . import jobs, mps
from .jobs import MAIN_STACKS, RANKS, RUN_OPTIONS, STACKS, Job
from .results import Results, Target, measured_columns, number
from .session import Session

CONTENDERS = {"no-mps": ("stock", "memlocus", "own-mps"), "mps": ("stock", "memlocus")}
GAINS = {2: 2.2, 4: 2.7}  # over stock without MPS, by the number of ranks
OWN_MPS_GAINS = {4: 10}


def measure(session: Session, results: Results) -> None:
    chosen = [
        (stack, mode, ranks)
        for stack, mode, ranks in product(MAIN_STACKS, mps.modes(session), RANKS)
        if session.admits(f"{stack}/{mode}/{ranks}") and jobs.fits(stack, ranks)
    ]
    programs = jobs.build_on(session, sorted({stack for stack, _, _ in chosen}), "stencil")
    steps = "2" if session.smoke else "24"
    outcomes = []
    for _, mode in product(range(session.repetitions), mps.MODES):
        wanted = [
            (stack, ranks) for stack, its, ranks in chosen if its == mode and stack in programs
        ]
        if not wanted:
            continue
        with mps.settings_of(mode) as settings:
            started = [
                Job(stack, who, (programs[stack],), (steps,), settings, ranks)
                for (stack, ranks), who in product(wanted, CONTENDERS[mode])
                if who != "own-mps" or "mps" in mps.modes(session)
            ]
            for outcome in jobs.run_in_waves(session, mode, started):
                outcomes.append(outcome)
                job = outcome.job
                if step := outcome.figures().get("step"):
                    results.add(f"stencil/{job.stack}/{mode}/{job.ranks}/{job.contender}", step)
    jobs.require_success(outcomes)


def targets(results: Results) -> Iterator[Target]:
    for stack, mode, ranks in product(MAIN_STACKS, mps.MODES, RANKS):
        path = f"stencil/{stack}/{mode}/{ranks}"
        ratio = results.median(path, "memlocus") / results.median(path, "stock")
        if mode == "mps":
            yield Target(f"{path}: memlocus over stock", ratio, "at most", 1.1)
        else:
            yield Target(f"{path}: stock over memlocus", 1 / ratio, "at least", GAINS[ranks])
            if bound := OWN_MPS_GAINS.get(ranks):
                gain = results.median(path, "stock") / results.median(path, "own-mps")
                yield Target(f"{path}: stock over memlocus with `--mps`", gain, "at least", bound)


def heading(mode: str, contender: str) -> str:
    options = " ".join(RUN_OPTIONS.get(contender, ()))
    return (
        f"memlocus with `{options}`" if options else contender + (", MPS" if mode == "mps" else "")
    )


def tables(results: Results) -> Iterator[str]:
    columns = [(mode, who) for mode, contenders in CONTENDERS.items() for who in contenders]
    yield measured_columns(
        ["Stencil, us per step", *(heading(*column) for column in columns)],
        (
            [
                f"{ranks} ranks, {STACKS[stack]}",
                *(number(results.median("stencil", stack, m, ranks, who)) for m, who in columns),
            ]
            for stack, ranks in product(MAIN_STACKS, RANKS)
        ),
    )
