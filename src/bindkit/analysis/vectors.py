"""The space's own points, by name."""

import numpy as np
import pandas as pd

from bindkit.dna.kmers import canonical_kmers, spell
from bindkit.dna.sequences import Sequences
from bindkit.errors import BindkitError, match_name
from bindkit.space.model import Model
from bindkit.space.probes import BACKGROUND
from bindkit.space.vocabulary import LONG_K, NO_KMER, K, vocabulary


def _words(kmers: np.ndarray, k: int) -> list[str]:
    return Sequences.from_matrix(spell(kmers, k)).strings()


def named_vectors(model: Model, kind: str) -> pd.DataFrame:
    kind, embedding = (match_name(kind, ["tf", "family", "kmer", "token"], "kind of embedding"), model.embedding)
    long_words = _words(embedding.long_kmers, LONG_K)
    if kind == "tf":
        return pd.DataFrame(embedding.real(model.heads["label"].vectors), [*model.tfs, BACKGROUND])
    if kind == "family":
        return pd.DataFrame(embedding.real(model.family_vectors), model.family_names)
    if kind == "kmer":
        rows = np.delete(embedding.values, NO_KMER, axis=0) * embedding.scales
        return pd.DataFrame(rows, _words(canonical_kmers(K), K) + long_words)
    if model.tokens is None:
        raise BindkitError("this model keeps only its k-mers' embeddings; train with --keep-tokens for the tokens'")
    return pd.DataFrame(model.tokens, vocabulary() + long_words)
