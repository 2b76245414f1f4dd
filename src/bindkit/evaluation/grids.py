"""Which HAMPLE variants each grid trains, and the training of one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from bindkit.celltype.fitting import Study
from bindkit.celltype.hample import open_study
from bindkit.celltype.settings import Settings, choose_settings
from bindkit.celltype.training import choose_device, fingerprint
from bindkit.evaluation.rivals import RIVALS, rival_logits
from bindkit.io.files import FilePath
from bindkit.io.genome import Genome
from bindkit.io.tables import TableSource

GRIDS = {
    "models": "bindkit's default against the paper's network.",
    "rivals": "The paper's network against our own small versions of its competitors.",
    "new-cells": "Each cell is held out in turn, and predicted from its tracks alone.",
    "shuffled": "Trained on labels dealt to the wrong sites. Anything but 0.5 would mean a leak.",
    "additions": "The default, without each thing that it adds to the paper.",
    "inputs": "The paper's network on each subset of its inputs.",
    "features": "The paper's network without one shape or one mark.",
    "order": "The paper's network with each order of k-mer encoding.",
    "sharing": "The paper's network with each way of sharing experts.",
    "attention": "The paper's network with each kind of attention.",
}
SEQUENCE_ALONE = "sequence alone"
_ADDITIONS = {
    "no summaries": "summaries",
    "no trees": "trees",
    "no refit": "refit",
    "one TF": "together",
    "one strand": "both_strands",
}


@dataclass(frozen=True)
class Run:
    """One training. Equal runs are done once, in however many grids they stand."""

    tf: str
    settings: Settings
    rival: str = ""
    without: str = ""
    shuffled: bool = False


def _paper_changes(grid: str, paper: Settings, marks: list[str]) -> dict[str, dict[str, Any]]:
    if grid == "inputs":
        subsets = (own for size in range(len(paper.inputs), 0, -1) for own in combinations(paper.inputs, size))
        return {" + ".join(own): {"inputs": own} for own in subsets}
    if grid == "features":
        lists = {"shapes": paper.shapes * ("shape" in paper.inputs), "marks": marks * (len(marks) > 1)}
        less = {
            f"no {name}": {key: tuple(own for own in names if own != name)}
            for key, names in lists.items()
            for name in names
        }
        return {"all": {}} | less
    key, values = {
        "order": ("kmer_order", (3, 1, 2, 4)),
        "sharing": ("sharing", ("cgc", "hard", "asymmetric", "mmoe")),
        "attention": ("attention", ("adaptive", "se", "eca", "cbam", "ham", "none")),
    }[grid]
    return {f"{key.replace('_', ' ')} {value}": {key: value} for value in values}


def variants(grid: str, study: Study, changes: Mapping[str, Any]) -> Iterator[tuple[str, Run]]:
    """Each variant's name and run. The first is the one that the others are compared with."""
    tf, default, paper = study.tf, choose_settings("default", **changes), choose_settings("paper", **changes)

    def less(settings: Settings, kind: str) -> Settings:
        return replace(settings, inputs=tuple(own for own in settings.inputs if own != kind))

    paper = less(paper, "bindspace")
    if grid == "models":
        yield from [("bindkit", Run(tf, default)), ("paper recipe", Run(tf, paper))]
    elif grid == "rivals":
        yield "paper recipe", Run(tf, paper)
        for name, design in RIVALS.items():
            if design.branch in ("", *paper.inputs):
                inputs = ("kmer", *filter(None, [design.branch]))
                yield f"our {name}", Run(tf, replace(paper, inputs=inputs, kmer_order=design.kmer_order), name)
    elif grid == "new-cells":
        yield from (("held out", Run(tf, default, without=cell)) for cell in study.sites.cells)
        yield SEQUENCE_ALONE, Run(tf, less(default, "marks"))
    elif grid == "shuffled":
        yield "shuffled labels", Run(tf, default, shuffled=True)
    elif grid == "additions":
        yield from [("bindkit", Run(tf, default)), ("no BindSpace scores", Run(tf, less(default, "bindspace")))]
        for name, key in _ADDITIONS.items():
            yield name, Run(tf, choose_settings("default", **{**changes, key: False}))
        yield "one network", Run(tf, replace(default, members=1))
    else:
        yield from (
            (name, Run(tf, replace(paper, **own)))
            for name, own in _paper_changes(grid, paper, study.marks(paper)).items()
        )


@dataclass
class Runner:
    """Holds paths alone when it is sent to a worker, which opens the files for itself."""

    sheet: TableSource
    genome: FilePath
    sites: dict[str, TableSource | None]
    base: Settings
    shape_table: FilePath | None
    device: str
    threads: int | None
    _studies: dict[str, Study] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_studies": {}}

    def study(self, tf: str) -> Study:
        if tf not in self._studies:
            genome = next((study.genome for study in self._studies.values()), None) or Genome(self.genome)
            self._studies[tf] = open_study(
                self.sheet, tf, genome, self.sites[tf], self.base, self.shape_table, None, self.threads
            )
        return self._studies[tf]

    def key(self, run: Run) -> str:
        """Changes with the settings, the sites, and any of the sheet's files."""
        study = self.study(run.tf)
        files = [Path(self.genome), *map(study.sheet.table.path, range(len(study.sheet.table)))]
        stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        facts = run, study.sheet.table.columns, study.sites.cells, stamps
        return fingerprint(facts, study.sites.regions.summits, study.sites.labels, study.sites.splits)

    def __call__(self, run: Run) -> dict[str, np.ndarray]:
        """Predictions (test sites, cells), by the TF whose sites they are. The default is also tried on the others'."""
        study = self.study(run.tf)
        if run.rival:
            return {
                run.tf: rival_logits(RIVALS[run.rival], study.prepared(run.settings, study.sites.cells)[0], study.sites)
            }
        if run.shuffled:
            order = np.random.default_rng(run.settings.seed).permutation(len(study.sites.labels))
            study = replace(study, sites=replace(study.sites, labels=study.sites.labels[order]))
        model = study.fit(run.settings, choose_device(self.device), [run.without])
        cells = [*model.cells, *filter(None, [run.without])]
        others = [self.study(tf) for tf in self.sites if tf != run.tf and run == Run(run.tf, self.base)]
        return {
            own.tf: model.probabilities(own.features(model, cells), own.sites.rows("test"))[
                :, [cells.index(cell) for cell in own.sites.cells]
            ]
            for own in [study, *others]
            if sorted(own.sites.cells) == sorted(cells)
        }
