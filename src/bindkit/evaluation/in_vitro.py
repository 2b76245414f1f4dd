"""The BindSpace paper's tasks on held-out probes, arrays and k-mer modules."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

from bindkit.assays.pbm import read_array
from bindkit.dna.sequences import Sequences
from bindkit.errors import input_error
from bindkit.evaluation.methods import Method, SpaceMethod
from bindkit.evaluation.metrics import aupr, auroc
from bindkit.evaluation.results import Bench
from bindkit.io.files import read_lines
from bindkit.space.model import Model
from bindkit.space.probes import BACKGROUND, Probes, f1_scores

TOP_ARRAY_PROBES = 5000
_PREFERRED_SHARE = 0.1


def _names(calls: np.ndarray, tfs: list[str], none: str) -> np.ndarray:
    return np.array([*tfs, none], object)[calls]


def held_out_probes(bench: Bench, probes: Probes) -> None:
    """Each TF against all the other probes."""
    tfs, true_names = bench.tfs, _names(probes.labels, probes.tfs, BACKGROUND)
    truth = pd.Index([*tfs, BACKGROUND]).get_indexer(true_names)
    sequences, true_names, truth = probes.sequences.take(truth >= 0), true_names[truth >= 0], truth[truth >= 0]
    for method in bench.methods if len(truth) else ():
        judgement = method.judge(sequences, tfs)
        calls, ranking = judgement.calls(), judgement.scores
        if isinstance(method, SpaceMethod) and method.head == "label":  # Ranked by `predict`'s probabilities.
            ranking = special.log_softmax(np.pad(judgement.strengths, [(0, 0), (0, 1)]), axis=1)
        for label, (tf, f1) in enumerate(zip(tfs, f1_scores(truth, calls, len(tfs) + 1), strict=False)):
            is_own, scores = truth == label, ranking[:, label]
            bench.results.add(
                "held-out probes", tf, method.name, F1=f1, auPR=aupr(is_own, scores), auROC=auroc(is_own, scores)
            )
        families, called = (
            np.array([bench.families.get(tf, "") for tf in [*tfs, BACKGROUND]]),
            _names(calls, tfs, BACKGROUND),
        )
        for family in sorted(set(families) - {""}):
            rows = families[truth] == family
            within = np.where((families[calls] == family) | (called == BACKGROUND), called, "other family")
            bench.results.count("held-out probes", family, method.name, true_names[rows], within[rows])


def paralog_calls(bench: Bench, task: str, item: str, pair: list[str], groups: list[Sequences]) -> None:
    """`groups` are sequences specific to the first TF, to the second, and common to both."""
    sequences, truth = Sequences.concatenate(groups), np.repeat(range(3), [len(group) for group in groups])
    for method in bench.methods:
        judgement = method.judge(sequences, pair)
        calls, specific = judgement.calls(), truth < 2
        lead = judgement.strengths[:, 0] - judgement.strengths[:, 1]
        f1 = f1_scores(truth[specific], calls[specific], 3)[:2].mean()
        bench.results.add(task, item, method.name, F1=f1, auROC=auroc(truth[specific] == 0, lead[specific]))
        bench.results.count(task, item, method.name, _names(truth, pair, "common"), _names(calls, pair, "neither"))


def _preferred(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Among probes that either TF binds well: those whose ranks differ most each way, and least."""
    ranks = stats.rankdata([first, second], axis=1)
    bound = np.flatnonzero(ranks.max(axis=0) > len(first) / 2)
    order, count = bound[np.argsort(ranks[1, bound] - ranks[0, bound])], int(_PREFERRED_SHARE * len(bound))
    return [order[:count], order[-count:], order[(len(order) - count) // 2 :][:count]]


def _correlations(method: Method, sequences: Sequences, intensities: np.ndarray, tfs: list[str]) -> np.ndarray:
    ranks = stats.rankdata(np.c_[intensities, method.judge(sequences, tfs).scores], axis=0)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(np.corrcoef(ranks.T)[0, 1:])


def arrays(bench: Bench, rows: pd.DataFrame) -> None:
    """Rank correlation on the brightest probes; and paralogs' preferences where two share an `experiment`."""
    measured = {row.Index: read_array(row.path) for row in rows.itertuples()}
    for row in rows.itertuples():
        sequences, intensities = measured[row.Index]
        top, family = np.argsort(-intensities, kind="stable")[:TOP_ARRAY_PROBES], bench.families.get(row.tf)
        kin = [row.tf, *sorted({tf for tf in rows["tf"] if family and bench.families.get(tf) == family} - {row.tf})]
        for method in bench.methods:
            own, *others = _correlations(method, sequences.take(top), intensities[top], kin)
            is_best = own > max(others) if others else np.nan
            bench.results.add(
                "PBM", f"{row.tf} {row.path.name}", method.name, **{"Spearman": own, "best in family": is_best}
            )
    for name, together in rows[rows["experiment"] != ""].groupby("experiment"):
        for first, second in combinations(together.itertuples(), 2):
            (sequences, ours), (theirs_sequences, theirs) = measured[first.Index], measured[second.Index]
            if first.tf != second.tf and np.array_equal(sequences.codes, theirs_sequences.codes):
                groups = [sequences.take(own) for own in _preferred(ours, theirs)]
                paralog_calls(
                    bench, "paralogs on arrays", f"{first.tf}/{second.tf} {name}", [first.tf, second.tf], groups
                )


def _read_module(path: Path) -> Sequences:
    words = [word for _, line in read_lines(path) if re.fullmatch(r"[ACGTN.]{8,}", word := line.split()[0].upper())]
    if not words:
        raise input_error(path, "a module lists k-mers of 8 or more bases, one at the start of each line")
    return Sequences.from_strings(word.replace(".", "N") for word in words)


def kmer_modules(bench: Bench, model: Model, rows: pd.DataFrame) -> None:
    """Is a module's mean embedding nearest to its own family's label?"""
    labels = model.embedding.real(model.family_vectors)
    labels /= np.linalg.norm(labels, axis=1, keepdims=True).clip(1e-12)
    for row in rows[rows["family"].isin(model.family_names)].itertuples():
        order = np.argsort(-labels @ model.embedding.embed(_read_module(row.path), model.window).mean(axis=0))
        rank = order.tolist().index(model.family_names.index(row.family))
        bench.results.add("k-mer modules", row.path.name, bench.methods[0].name, **{"own family first": rank == 0})
        bench.results.add("k-mer modules", row.path.name, "chance", **{"own family first": 1 / len(order)})
