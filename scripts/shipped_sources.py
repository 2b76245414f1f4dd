"""The evidence behind the shipped model: each motif, and each in vitro experiment boiled down to one.

Kept out, because they judge the model: every ChIP-seq peak, tf94/test, the ME arrays, gcPBM and BAR15A.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bindkit.assays.discovery import fitted_motif
from bindkit.assays.names import Names
from bindkit.assays.pbm import process_pbm
from bindkit.assays.selex import process_selex
from bindkit.assays.sheet import Experiment
from bindkit.dna.motif import with_pseudocount
from bindkit.dna.sequences import Sequences
from bindkit.io.inputs import read_batches
from bindkit.io.motifs import read_motifs
from bindkit.space.probes import read_probes

MOTIF_FILES = {
    "JASPAR 2024": "JASPAR2024_CORE_vertebrates_non-redundant_pfms_transfac.txt.gz",
    "JASPAR 2022": "JASPAR2022_CORE_vertebrates_redundant.meme.gz",
    "Jolma 2013": "jolma2013.meme.gz",
}
# What the two human family lists lack: mouse genes, a new name, and subunits with no DNA-binding domain.
EXTRA_FAMILIES = {"DUX": "Homeodomain", "GM5454": "Ets", "MSX3": "Homeodomain", "RHOX11": "Homeodomain"}
EXTRA_FAMILIES |= {"TBXT": "T-box", "ZFP809": "C2H2 ZF", "ZFP961": "C2H2 ZF"}
EXTRA_FAMILIES |= {"NFYB": "CBF/NF-Y", "NFYC": "CBF/NF-Y"}
_NOT_A_GENE = "EWSR1-FLI1|MIX-A|MUTANT"


@dataclass(frozen=True, eq=False)
class Source:
    tf: str
    name: str
    motif: np.ndarray
    probes: int = 0
    partners: tuple[str, ...] = ()  # Both TFs, if the motif is a dimer's.

    @property
    def is_dimer(self) -> bool:
        return bool(self.partners)


def symbol(name: str) -> str:
    return "TBXT" if name == "T" else Names({}).symbol(name)


def families(data: Path, tfs: list[str]) -> list[str]:
    """CIS-BP's, or Lambert's where CIS-BP lacks the TF."""
    cisbp = pd.read_csv(data / "families" / "cisbp_1.02_TF_Information.txt.gz", sep="\t", keep_default_na=False)
    lambert = pd.read_csv(data / "families" / "lambert2018_DatabaseExtract_v_1.01.csv.gz", keep_default_na=False)
    known = {symbol(tf): family for tf, family in cisbp[["TF_Name", "Family_Name"]].to_numpy() if family != "Unknown"}
    later = {symbol(tf): family for tf, family in lambert[["HGNC symbol", "DBD"]].to_numpy()}
    known |= EXTRA_FAMILIES | {tf: family for tf, family in later.items() if family == "EBF1"}
    names = Names(known)
    return [known.get(tf) or names.family(tf, later.get(tf, "")) for tf in tfs]


def motif_sources(data: Path) -> list[Source]:
    sources = []
    for collection, file in MOTIF_FILES.items():
        for motif in read_motifs(data / "motifs" / file):
            parts = re.sub(r"(_\d+|\(var\.\d\))$", "", motif.tf).split("::")
            probabilities = with_pseudocount(motif.probabilities, motif.sites)
            name = f"{collection} {motif.accession}"
            usable = [symbol(part) for part in parts if not re.search(_NOT_A_GENE, part.upper())]
            partners = tuple(usable) if len(parts) > 1 else ()
            sources += [Source(tf, name, probabilities, partners=partners) for tf in dict.fromkeys(usable)]
    return sources


def _experiments(data: Path) -> Iterator[tuple[str, str, Sequences, bool]]:
    rng, selex = np.random.default_rng(0), data / "selex"
    tf94 = read_probes(selex / "tf94" / "train.tsv.gz")
    for label, tf in enumerate(tf94.tfs):
        own = tf94.sequences.take(tf94.labels == label)
        yield tf, "Yin 2017 HT-SELEX", own, True
    for path in sorted((selex / "enriched").iterdir()):
        probes = Sequences.concatenate([batch.sequences for batch in read_batches(path)])
        yield path.name.removeprefix("test_").split("_")[0], "Yang 2017 HT-SELEX", probes, False

    experiments = [
        Experiment("Jolma 2013 HT-SELEX", "GATA4", "selex", "", [(next((selex / "single").glob("GATA4*")), 4)])
    ]
    experiments.append(
        Experiment("HT-SELEX, scored", "ETS1", "pbm", "", [(next((selex / "single").glob("ETS1*")), None)])
    )
    for folder in sorted((selex / "cycles").iterdir()):
        files = [
            (path, int(found[1]) if (found := re.search(r"_(\d)\.", path.name)) else None)
            for path in sorted(folder.iterdir())
        ]
        experiments.append(
            Experiment(f"{'Yang 2017' if len(files) == 1 else 'Jolma 2013'} HT-SELEX", folder.name, "selex", "", files)
        )
    for array in pd.read_csv(data / "pbm" / "arrays.tsv", sep="\t").itertuples():
        if "_ME." not in array.path:
            experiments.append(
                Experiment(f"{array.study} PBM", array.tf, "pbm", "", [(data / "pbm" / array.path, None)])
            )
    for own in experiments:
        outcome = process_selex(own, 2000, False, rng) if own.assay == "selex" else process_pbm(own, 2000, rng)
        if outcome.is_kept:
            yield own.tf, own.name, outcome.probes, False
        else:
            print(f"{own.tf}, {own.name}: {[check for check in outcome.checks if check.result == 'failed']}")


def measured_sources(data: Path) -> list[Source]:
    return [
        Source(symbol(tf), f"{study} ({tf})", fitted_motif(probes, is_weak), len(probes))
        for tf, study, probes, is_weak in _experiments(data)
    ]
