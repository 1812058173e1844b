"""What the benchmarks run in: a driver, perhaps an MPI stack, and the options of this run."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent.parent
TIME_LIMIT_SECONDS = 300


class Failure(Exception):
    """A benchmark could not run, or a contender gave a wrong answer."""


def output_of(command: list[str], environment: dict[str, str]) -> str:
    """Runs a command to its end. timeout stops its whole process group, ranks included."""
    limited = ["timeout", "--kill-after=5", str(TIME_LIMIT_SECONDS), *command]
    done = subprocess.run(
        limited,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise Failure(f"status {done.returncode} from: {' '.join(command)}")
    return done.stdout


@dataclass(frozen=True)
class Platform:
    """One driver, and the environment that selects it."""

    on_gpu: bool
    environment: dict[str, str]
    launcher: list[str]  # empty without a CUDA-aware UCX and Open MPI
    scratch: Path

    @staticmethod
    def prepare(build: Path, scratch: Path, on_gpu: bool) -> "Platform":
        scratch.mkdir()
        given = {"MLC_BUILD": str(build), "MLC_SCRATCH": str(scratch)}
        given["MLC_GPU"] = "yes" if on_gpu else "no"
        words = output_of([str(HERE / "environment.sh")], {**os.environ, **given}).split("\0")
        end = words.index("")
        environment = dict(word.split("=", 1) for word in words[end + 1 : -1])
        return Platform(on_gpu, environment, words[:end], scratch)

    def run(self, *command: str) -> str:
        return output_of(list(command), self.environment)

    def under_memlocus(self, *options: str) -> list[str]:
        return [self.environment["MLC_COMMAND"], "run", *options, "--"]


@dataclass(frozen=True)
class Session:
    build: Path
    platform: Platform  # the GPU if there is one
    simulation: Platform
    repetitions: int
    row_filter: str | None
    smoke: bool  # the least work that reaches every contender
    other: Path | None  # another build of memlocus, to compare host messages with

    def admits(self, row: str) -> bool:
        return re.search(self.row_filter or "", row) is not None

    def program(self, name: str) -> str:
        path = self.build / "contrib/bench" / name
        if not path.exists():
            raise Failure(f"{path} is missing: run `make bench`, with Google Benchmark installed")
        return str(path)

    def describe(self) -> dict[str, str]:
        """The hardware and the versions, as far as they can be told."""
        cpu = first_match(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        facts = {
            "GPU": "none: simulated driver, whose timings say nothing of a real one",
            "CPU": f"{cpu}, {len(os.sched_getaffinity(0))} hardware threads",
            "Kernel": os.uname().release,
            "memlocus": first_match(
                r'PACKAGE_VERSION "(.*)"', (self.build / "config.h").read_text()
            ),
        }
        if self.smoke:
            facts["Smoke run"] = "too little work for any figure below to mean something"
        run = self.platform.run
        if self.platform.on_gpu:
            cards = run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
            facts["GPU"] = cards.splitlines()[0].replace(", ", ", driver ")
        if self.platform.launcher:
            tools = self.platform.environment["MLC_CUDA_MPI"] + "/bin"
            facts["UCX"] = first_match(r"(\d+\.\d+\.\d+)", run(f"{tools}/ucx_info", "-v"))
            facts["Open MPI"] = first_match(r"v(\S+)", run(f"{tools}/ompi_info", "--version"))
        return facts


def first_match(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[1] if match else "unknown"
