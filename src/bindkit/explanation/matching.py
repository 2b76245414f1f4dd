"""The known motif that a learned one is most like."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bindkit.assays.names import Names
from bindkit.io.files import FilePath
from bindkit.io.motifs import read_motifs
from bindkit.space.storage import load_model


def match_motifs(motifs: Sequence[np.ndarray], known: FilePath | None) -> pd.DataFrame:
    """Tomtom's best match for each, among a file's motifs or else the shipped model's."""
    from memelite import tomtom

    shipped = load_model()
    names = Names({factor.name: factor.family for factor in shipped.factors})
    targets = list(zip(shipped.tfs, shipped.motifs.each(), strict=True))
    if known is not None:
        listed = [(motif.tf, motif.probabilities) for motif in read_motifs(known)]
        targets = [own for own in listed if "::" not in own[0]] or listed
    queries, references = (
        [np.array(own.T, np.float64, order="C") for own in side] for side in (motifs, [own for _, own in targets])
    )
    p_values = np.asarray(tomtom(queries, references)[0])
    matches = [targets[index][0] for index in p_values.argmin(axis=1)]
    families = [names.family(tf) or None for tf in matches]
    return pd.DataFrame({"match": matches, "match_family": families, "match_p_value": p_values.min(axis=1)})
