"""Our version of DeepBind: for each TF, 16 motif detectors, a maximum over positions, and one hidden layer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from bindkit.dna.sequences import Sequences, reverse_complement
from bindkit.evaluation.methods import Judgement
from bindkit.io.inputs import cut_rows
from bindkit.parallel import thread_count
from bindkit.progress import track
from bindkit.space.network import MAX_CONTEXT, crop
from bindkit.space.probes import Probes

_DETECTORS, _WIDTH, _HIDDEN = 16, 14, 32
_STEPS, _HALF_BATCH, _RATE = 500, 16, 0.02
CALL_PROBABILITY = 0.9  # The paper's threshold for DeepBind.
_BASES = torch.cat([torch.eye(4) - 0.25, torch.zeros(1, 4)])


def _patches(codes: np.ndarray) -> torch.Tensor:
    """(..., length) to (..., windows of both strands, width x 4)."""
    strands = _BASES[torch.from_numpy(np.stack([codes, reverse_complement(codes)], axis=-2)).long()]
    return strands.flatten(-2).unfold(-1, 4 * _WIDTH, 4).flatten(-3, -2)


class CnnMethod:
    """The TFs' networks share nothing, but train side by side, each on its probes against background."""

    def __init__(self, name: str, probes: Probes, seed: int, threads: int | None) -> None:
        torch.set_num_threads(thread_count(threads))
        self.name, self.tfs, count = name, probes.tfs, len(probes.tfs)
        rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
        shapes = [(4 * _WIDTH, _DETECTORS), (1, _DETECTORS), (_DETECTORS, _HIDDEN), (1, _HIDDEN), (_HIDDEN, 1), (1, 1)]
        self._weights = [(0.1 * torch.randn(count, *shape, generator=generator)).requires_grad_() for shape in shapes]
        lengths = probes.sequences.lengths
        codes = crop(probes.sequences, lengths // 2, int(np.clip(lengths.max(), _WIDTH, MAX_CONTEXT)))
        order, firsts = np.argsort(probes.labels, kind="stable"), np.cumsum(probes.counts) - probes.counts
        classes = np.repeat(np.c_[np.arange(count), np.full(count, count)], _HALF_BATCH, axis=1)
        targets = torch.from_numpy(classes < count).float()
        optimiser = torch.optim.AdamW(self._weights, _RATE, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=_STEPS)
        for _ in track(range(_STEPS), name):
            patches = _patches(codes[order[firsts[classes] + rng.integers(probes.counts[classes])]])
            with torch.no_grad():  # Only each detector's best window has a gradient.
                places = (patches.flatten(1, 2) @ self._weights[0]).unflatten(1, patches.shape[1:3]).argmax(2)
            best = patches.gather(2, places[..., None].expand(-1, -1, -1, 4 * _WIDTH))
            logits = self._logits((best * self._weights[0].mT[:, None]).sum(-1), slice(None))
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum").backward()
            optimiser.step()
            schedule.step()

    def _logits(self, responses: torch.Tensor, labels: slice | list[int]) -> torch.Tensor:
        _, thresholds, hidden, biases, output, offset = (weights[labels] for weights in self._weights)
        return (((responses + thresholds).relu() @ hidden + biases).relu() @ output + offset)[..., 0]

    @torch.no_grad()
    def judge(self, sequences: Sequences, tfs: Sequence[str]) -> Judgement:
        labels, parts = [self.tfs.index(tf) for tf in tfs], []
        detectors = self._weights[0][labels].permute(1, 0, 2).flatten(1)
        for rows in cut_rows(sequences.lengths, max(100_000 // len(labels), 1000), 256):
            part = sequences.take(rows)
            responses = (_patches(crop(part, part.lengths // 2, max(part.lengths.max(), _WIDTH))) @ detectors).amax(1)
            parts.append(self._logits(responses.unflatten(1, (len(labels), _DETECTORS)).transpose(0, 1), labels).T)
        logits = torch.cat(parts).numpy()
        return Judgement(logits, logits - np.log(CALL_PROBABILITY / (1 - CALL_PROBABILITY)))
