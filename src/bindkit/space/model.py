"""Everything that a trained BindSpace holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from bindkit.errors import BindkitError, match_name
from bindkit.space.classifier import Classifier
from bindkit.space.embedding import Embedding, Vectors
from bindkit.space.kernel import Scorer
from bindkit.space.motifs import Motifs
from bindkit.space.network import Network
from bindkit.space.null import Nulls

HeadName = Literal["label", "rest", "background"]
Names: TypeAlias = str | Iterable[str] | None


@dataclass(frozen=True)
class Factor:
    """A TF. `group` is the leading TF of those near-identical to it; `background` is its p-values'."""

    name: str
    family: str
    evidence: str
    probes: int
    group: str
    background: str


@dataclass(frozen=True)
class Head:
    """One way to score the TFs. `vectors` and `steps` have one more row, for background."""

    vectors: Vectors
    steps: np.ndarray
    nulls: Nulls
    classifier: Classifier


@dataclass(frozen=True)
class Model:
    """Classifiers are made for probes `context` long, and a background `background_odds` times as likely as a TF."""

    factors: list[Factor]
    embedding: Embedding
    heads: dict[str, Head]
    family_names: list[str]
    family_vectors: Vectors
    motifs: Motifs
    window: int
    context: int
    cosine: bool
    background_odds: float
    provenance: dict[str, Any] = field(default_factory=dict)
    network: Network | None = None
    table_classifier: Classifier | None = None  # The one that the labels would have without the network.
    tokens: np.ndarray | None = None

    @property
    def tfs(self) -> list[str]:
        return [factor.name for factor in self.factors]

    def head(self, name: str) -> Head:
        if name in ("rest", "background") and name not in self.heads:
            raise BindkitError("this model has no BindSpace+ heads; train one with --plus")
        return self.heads[match_name(name, self.heads, "head")]

    def select(self, tf: Names = None, family: Names = None) -> np.ndarray:
        """The named TFs, in the order given, then those of the named families. By default, all."""
        tfs, families = self.tfs, [factor.family for factor in self.factors]
        known_families = [name for name in families if name]
        if tf is None and family is None:
            return np.arange(len(tfs))
        labels = [tfs.index(name) for name in _match_all(tf, tfs, "TF")]
        for name in _match_all(family, known_families, "family"):
            labels += [label for label, own in enumerate(families) if own == name]
        if not labels:
            raise BindkitError("no TF is named; name at least one, or leave the option out")
        return np.array(list(dict.fromkeys(labels)))

    def scorer(self, labels: np.ndarray, head: str = "label", threads: int | None = None) -> Scorer:
        own = self.head(head)
        return Scorer(self.embedding, own.vectors.take(labels), own.steps[labels], self.window, self.cosine, threads)


def _match_all(wanted: Names, known: list[str], kind: str) -> list[str]:
    """Commas separate names, except in a name that has one, as the family `Homeodomain,POU` does."""
    whole = {name.casefold() for name in known}
    items = [wanted] if isinstance(wanted, str) else list(wanted if wanted is not None else ())
    names = [name for item in items for name in ([item] if item.casefold() in whole else item.split(","))]
    return [match_name(name.strip(), known, kind) for name in names if name.strip()]
