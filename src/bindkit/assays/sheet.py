"""The sheet of experiments, and what processing one of them yields."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bindkit.assays.names import Names
from bindkit.dna.sequences import Sequences
from bindkit.io.tables import Table, TableSource, read_table

PROBE_BASES = 20


@dataclass
class Experiment:
    """`files` pairs each path with its SELEX cycle, if the sheet gives one."""

    name: str
    tf: str
    assay: str
    family: str
    files: list[tuple[Path, int | None]] = field(default_factory=list)


@dataclass(frozen=True)
class Check:
    """One rule on one experiment. `result` is passed, failed, skipped or noted."""

    rule: str
    result: str
    value: float
    limit: float
    reason: str


@dataclass
class Outcome:
    """`enrichment` is the log2 enrichment of each 8-mer; `top_kmers` is its highest value in each cycle."""

    experiment: Experiment
    checks: list[Check] = field(default_factory=list)
    probes: Sequences = field(default_factory=Sequences.empty)
    negatives: Sequences = field(default_factory=Sequences.empty)
    enrichment: np.ndarray | None = None
    top_kmers: dict[int, float] = field(default_factory=dict)

    @property
    def is_kept(self) -> bool:
        return all(check.result != "failed" for check in self.checks)

    def require(self, rule: str, value: float, least: float, what: str) -> None:
        self.checks.append(Check(rule, "passed" if value >= least else "failed", value, least, what))

    def note(self, rule: str, value: float, what: str) -> None:
        self.checks.append(Check(rule, "noted", value, np.nan, what))

    def skip(self, rule: str, why: str) -> None:
        self.checks.append(Check(rule, "skipped", np.nan, np.nan, why))


def _cycle(table: Table, row: int) -> int | None:
    cell = table["cycle"][row]
    if cell.casefold() in ("", "na", ".", "-", "all") or re.fullmatch(r"0\s*-\s*\d+", cell):
        return None
    if not (number := re.fullmatch(r"(\d{1,2})([.,]0+)?", cell)):
        raise table.error(row, f"the cycle {cell!r} is not a whole number; the starting library is 0")
    return int(number[1])


def read_sheet(source: TableSource, names: Names) -> list[Experiment]:
    """SELEX rows of one TF and `experiment` are one experiment; any other row is its own."""
    table = read_table(source, ["tf", "assay", "path"])
    experiments: dict[tuple, Experiment] = {}
    for row, assay in enumerate(table.choices("assay", ["selex", "pbm", "chip", "motif"])):
        path = table.path(row)
        tf, name = names.symbol(table["tf"][row]), table["experiment"][row]
        if tf in ("", "*") and assay != "motif":
            raise table.error(row, "the `tf` cell is empty; only a motif file can name its own TFs")
        key = (tf, assay, name, None if assay == "selex" else path)
        title = name or (f"{tf} SELEX" if assay == "selex" else path.name)
        experiment = experiments.setdefault(key, Experiment(title, tf, assay, ""))
        experiment.family = experiment.family or table["family"][row]
        if (own := (path, _cycle(table, row))) in experiment.files:
            raise table.error(row, f"{path.name} is listed twice for {tf}; remove one row")
        experiment.files.append(own)
    return list(experiments.values())
