"""The raw samples of a run, and the pieces that reports are made of."""

import json
import math
import operator
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Results:
    """Samples are named by a path, such as pairs/unhooked."""

    machine: dict[str, str]
    samples: dict[str, list[float]] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "Results":
        return Results(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        path.write_text(
            json.dumps(asdict(self), separators=(",", ":")).replace("],", "],\n") + "\n"
        )

    def fill_in(self, other: "Results") -> None:
        """Takes the samples that this run lacks, and notes where they were measured."""
        missing = {name: each for name, each in other.samples.items() if name not in self.samples}
        self.samples |= missing
        if missing:
            parts = ", ".join(f"`{part}`" for part in sorted({n.split("/")[0] for n in missing}))
            place = "; ".join(f"{name}: {other.machine[name]}" for name in ("CPU", "GPU"))
            self.machine[f"Filled in from another run ({parts})"] = place
            self.machine |= {
                name.replace("from another run", "earlier, in part"): text
                for name, text in other.machine.items()
                if name.startswith("Filled in")
            }

    def add(self, name: str, value: float) -> None:
        self.samples.setdefault(name, []).append(float(f"{value:.5g}"))

    def median(self, *path: object) -> float:
        """NaN for what this run left out, so that whatever is derived from it drops out too."""
        values = self.samples.get("/".join(map(str, path)))
        return statistics.median(values) if values else math.nan


RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


@dataclass(frozen=True)
class Target:
    """A figure beside the bound that it must keep."""

    measure: str
    value: float
    relation: str
    bound: float
    unit: str = "x"

    def is_met(self) -> bool:
        return bool(RELATIONS[self.relation](self.value, self.bound))

    def row(self) -> list[str]:
        verdict = "met" if self.is_met() else "missed"
        required = f"{self.relation} {self.bound:g}{self.unit}"
        return [self.measure, number(self.value) + self.unit, required, verdict]


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    if math.isnan(value):
        return ""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]]) if lines[1:] else ""


def measured_columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table without the columns that have no figure, and without the rows that have none."""
    filled = [row for row in rows if any(row[1:])]
    kept = [at for at in range(len(header)) if any(row[at] for row in filled)]
    return table([header[at] for at in kept], ([row[at] for at in kept] for row in filled))


def figures(header: Sequence[str], rows: Iterable[tuple[str, Sequence[float]]]) -> str:
    """A table of labelled rows, without those that have no figure."""
    cells = ([label, *map(number, values)] for label, values in rows)
    return table(header, (row for row in cells if any(row[1:])))
