"""The DNA that a HAMPLE responds to: kernel by kernel, and as a whole."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from bindkit.assays.discovery import fitted_motif
from bindkit.celltype.experts import respond
from bindkit.celltype.features import WIDE_BASES, Features, standardised
from bindkit.celltype.model import Model
from bindkit.celltype.sites import SITE_BASES
from bindkit.celltype.training import Examples
from bindkit.dna.sequences import UNKNOWN, Sequences, reverse_complement
from bindkit.parallel import slices
from bindkit.progress import track
from bindkit.space.motifs import trimmed

BATCH = 256
_TOP_SHARE, _FLANK = 0.1, 2
_SCRAMBLED_SITES, _SCRAMBLED_BASES, _DECISIVE_SHARE, _DECISIVE_BASES = 600, 5, 0.25, 21


def kernel_motifs(model: Model, features: Features, kind: str, chosen: pd.DataFrame) -> list[np.ndarray]:
    """For each chosen kernel, the bases under its best position in the sites that excite it most."""
    network, rows = model.networks[0], np.arange(len(features.codes))
    index = network.kinds.index(kind)
    experts = network.banks[index]
    peaks = []
    for part in slices(len(rows), BATCH):
        patches = experts.patches(network.latents(features.batch(rows[part]))[index])
        sources = experts.sources(respond(patches, experts.weights(1, True))[0].view(*patches.shape[:3], -1))
        maps = [
            sources[own.source % len(sources)][
                model.cells.index(own.cell) if own.expert == "own" else 0, :, :, own.kernel
            ]
            for own in chosen.itertuples()
        ]
        peaks.append(torch.stack(maps).max(2))
    heights, places = (torch.cat(own, 1).numpy() for own in zip(*peaks, strict=True))
    margin = (experts.kernel - 1) // 2 + _FLANK
    padded, motifs = np.pad(features.codes, [(0, 0), (margin, margin + 1)], constant_values=UNKNOWN), []
    for height, place in zip(heights, places, strict=True):
        top = np.argsort(-height, kind="stable")[: max(int(_TOP_SHARE * len(rows)), 5)]
        counts = (
            np.eye(5, 4)[padded[top[:, None], place[top, None] + np.arange(experts.kernel + 2 * _FLANK)]].sum(axis=0)
            + 0.5
        )
        motifs.append(trimmed(counts / counts.sum(axis=1, keepdims=True)))
    return motifs


def decisive_motif(model: Model, features: Features, wide: np.ndarray) -> np.ndarray:
    """The motif of the places where changing a few bases most lowers the whole model's prediction.

    Complementing them keeps the GC content, which would otherwise outweigh any site.
    """

    def logits(own: Features, rows: np.ndarray) -> np.ndarray:
        return model.logits(own, Examples(rows, np.empty((len(rows), 0, 0))), False).mean(axis=1)

    intact = logits(features, np.arange(len(wide)))
    rows = np.argsort(-intact, kind="stable")[: min(_SCRAMBLED_SITES, len(wide) // 2 + 1)]
    starts, losses = (WIDE_BASES - SITE_BASES) // 2 + np.arange(0, SITE_BASES - 1, _SCRAMBLED_BASES), []
    changed = replace(features, codes=features.codes.copy(), summaries=features.summaries.copy())
    for start in track(starts, "Changing bases"):
        bases, span = wide[rows], slice(start, start + _SCRAMBLED_BASES)
        bases[:, span] = reverse_complement(bases[:, span])[:, ::-1]
        changed.codes[rows], summaries = model.encoding.encode(bases, model.settings.summaries)
        changed.summaries[rows] = standardised(summaries, model.scaling)
        losses.append(intact[rows] - logits(changed, rows))
    decisive = np.argsort(-np.max(losses, axis=0), kind="stable")[: int(_DECISIVE_SHARE * len(rows)) + 1]
    firsts = starts[np.argmax(losses, axis=0)[decisive]] + (_SCRAMBLED_BASES - _DECISIVE_BASES) // 2
    places = wide[rows[decisive, None], firsts[:, None] + np.arange(_DECISIVE_BASES)]
    return trimmed(fitted_motif(Sequences.from_matrix(places), own_background=True))
