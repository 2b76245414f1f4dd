"""The second stage: a small convolutional network that re-ranks TFs on the DNA around the best windows.

A sum of 8-mer weights cannot say that two half-sites belong together; filters followed by a hidden layer can.
Only a filter's best position has a gradient, so plain NumPy and Numba train it in seconds.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np

from bindkit.dna.sequences import UNKNOWN, Sequences
from bindkit.jit import compiled, compiled_floats
from bindkit.parallel import slices, thread_count
from bindkit.progress import track
from bindkit.space.gradients import softmax_loss
from bindkit.space.lanes import LANES, if_greater, load, splat, store
from bindkit.space.probes import Probes

log = logging.getLogger(__name__)

MAX_CONTEXT = 128
FILTERS, HIDDEN = 192, 192
# A filter is five triplets wide, and is applied by looking each triplet up.
_TRIPLETS, _TRIPLET_KINDS, _OVERHANG = 5, 125, 3
_HALF_BATCH, _RATE, _DECAY = 256, 0.01, 0.25
_PROBES_WORTH_SEEING, _MIN_STEPS = 1_700_000, 150

_CENTRED_BASES = np.vstack([np.eye(4) - 0.25, np.zeros(4)]).astype(np.float32)
_TRIPLET_BASES = _CENTRED_BASES[np.indices((5, 5, 5)).reshape(3, -1).T].reshape(_TRIPLET_KINDS, 12)


@compiled
def _triplets(codes: np.ndarray) -> np.ndarray:
    """Both strands of each row, side by side with unknown margins, as base-5 triplets."""
    count, length = codes.shape
    triplets = np.empty((count, 2 * (length + 2 * _OVERHANG)), np.uint8)
    strands = np.full(triplets.shape[1] + 2, UNKNOWN, np.uint8)
    for index in range(count):
        for position, base in enumerate(codes[index]):
            strands[_OVERHANG + position] = base
            strands[triplets.shape[1] - 1 - _OVERHANG - position] = 3 - base if base < UNKNOWN else UNKNOWN
        for position in range(triplets.shape[1]):
            triplets[index, position] = 25 * strands[position] + 5 * strands[position + 1] + strands[position + 2]
    return triplets


@compiled
def _convolve(tables: np.ndarray, triplets: np.ndarray) -> tuple:
    """Each filter's highest response on either strand, and its position."""
    filters, strand = len(tables) * LANES, triplets.shape[1] // 2
    highest = np.empty((len(triplets), filters), np.float32)
    places = np.empty(highest.shape, np.int32)
    for block in range(len(tables)):
        table = tables[block]
        for index in range(len(triplets)):
            best, place, own = splat(np.float32(-np.inf)), splat(np.int32(0)), triplets[index]
            for first in (0, strand):
                for position in range(first, first + strand - 3 * _TRIPLETS + 1):
                    response = load(table, own[np.uint64(position)] * LANES)
                    for part in range(1, _TRIPLETS):
                        row = part * _TRIPLET_KINDS + own[np.uint64(position + 3 * part)]
                        response = response + load(table, row * LANES)
                    place = if_greater(response, best, splat(np.int32(position)), place)
                    best = if_greater(response, best, response, best)
            store(highest, index * filters + block * LANES, best)
            store(places, index * filters + block * LANES, place)
    return highest, places


@compiled
def _table_gradient(gradients: np.ndarray, places: np.ndarray, triplets: np.ndarray) -> np.ndarray:
    tables = np.zeros((gradients.shape[1], _TRIPLETS, _TRIPLET_KINDS), np.float32)
    for kernel in range(gradients.shape[1]):
        for index in range(len(gradients)):
            for part in range(_TRIPLETS):
                triplet = triplets[index, np.uint64(places[index, kernel] + 3 * part)]
                tables[kernel, part, triplet] += gradients[index, kernel]
    return tables


@compiled_floats
def _adamw(
    weights: np.ndarray, gradient: np.ndarray, moments: np.ndarray, step: int, rate: float, decay: float
) -> None:
    first, second = moments[0], moments[1]
    size, unbias = np.float32(rate / (1 - 0.9**step)), np.float32(1 / (1 - 0.99**step))
    kept, tiny = np.float32(1 - rate * decay), np.float32(1e-16)
    for index in range(len(weights)):
        slope = gradient[index] + tiny  # Or the moments of dead units decay into slow denormal numbers.
        first[index] += np.float32(0.1) * (slope - first[index])
        second[index] += np.float32(0.01) * (slope * slope + tiny - second[index])
        weights[index] = weights[index] * kept - size * first[index] / np.sqrt(second[index] * unbias)


@compiled
def _crop(codes: np.ndarray, offsets: np.ndarray, starts: np.ndarray, crops: np.ndarray) -> np.ndarray:
    for index in range(len(crops)):
        bases = codes[offsets[index] : offsets[index + 1]]
        for position in range(max(starts[index], 0), min(starts[index] + crops.shape[1], len(bases))):
            crops[index, position - starts[index]] = bases[position]
    return crops


def crop(sequences: Sequences, centres: np.ndarray, context: int) -> np.ndarray:
    """`context` bases around each centre, kept inside the sequence. A shorter sequence is padded evenly."""
    slack = sequences.lengths - context
    starts = np.where(slack < 0, slack // 2, np.clip(centres - context // 2, 0, slack))
    return _crop(sequences.codes, sequences.offsets, starts, np.full((len(sequences), context), UNKNOWN, np.uint8))


def _tables(filters: np.ndarray) -> np.ndarray:
    responses = (filters.reshape(-1, 12) @ _TRIPLET_BASES.T).reshape(-1, LANES, _TRIPLETS * _TRIPLET_KINDS)
    return np.ascontiguousarray(responses.swapaxes(1, 2))


@dataclass(frozen=True)
class Network:
    """`filters` is (filters, 15, 4). Outputs are the TFs and then background, all with equal priors."""

    filters: np.ndarray
    gains: np.ndarray
    shifts: np.ndarray
    hidden_weights: np.ndarray
    hidden_biases: np.ndarray
    output_weights: np.ndarray
    output_biases: np.ndarray

    @cached_property
    def _filter_tables(self) -> np.ndarray:
        return _tables(self.filters)

    def log_odds(self, crops: np.ndarray) -> np.ndarray:
        """Each TF against background, shape (crops, TFs)."""
        features = _convolve(self._filter_tables, _triplets(crops))[0] * self.gains + self.shifts
        hidden = np.maximum(np.maximum(features, 0) @ self.hidden_weights + self.hidden_biases, 0)
        logits = hidden @ self.output_weights + self.output_biases
        return logits[:, :-1] - logits[:, -1:]

    def with_more_tfs(self, count: int) -> "Network":
        """Outputs for TFs that the network knows nothing about: copies of background's."""
        outputs = np.append(np.arange(len(self.output_biases)), np.full(count, -1))
        weights = {field.name: getattr(self, field.name) for field in fields(self)}
        weights |= {name: weights[name][..., outputs] for name in ("output_weights", "output_biases")}
        return Network(**weights)


def _gradients(
    weights: dict[str, np.ndarray], tables: np.ndarray, log_priors: np.ndarray, batch: tuple[np.ndarray, np.ndarray]
) -> tuple[float, dict[str, np.ndarray]]:
    """The loss and its gradients on one batch, with the filters' responses standardised over that batch."""
    triplets, labels = _triplets(batch[0]), batch[1]
    standard, places = _convolve(tables, triplets)
    standard -= standard.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(labels) + np.float32(1e-6))
    standard /= spread
    features = np.maximum(standard * weights["gains"] + weights["shifts"], 0)
    hidden = np.maximum(features @ weights["hidden_weights"] + weights["hidden_biases"], 0)
    loss, slope = softmax_loss(hidden @ weights["output_weights"] + (weights["output_biases"] + log_priors), labels)
    hidden_slope = (slope @ weights["output_weights"].T) * (hidden > 0)
    feature_slope = (hidden_slope @ weights["hidden_weights"].T) * (features > 0)
    gains, shifts = np.einsum("ij,ij->j", feature_slope, standard), feature_slope.sum(axis=0)
    feature_slope -= standard * (gains / len(labels)) + shifts / len(labels)
    feature_slope *= weights["gains"] / spread
    return loss, {
        "filters": _table_gradient(feature_slope, places, triplets).reshape(-1, _TRIPLET_KINDS) @ _TRIPLET_BASES,
        "gains": gains,
        "shifts": shifts,
        "hidden_weights": features.T @ hidden_slope,
        "hidden_biases": hidden_slope.sum(axis=0),
        "output_weights": hidden.T @ slope,
        "output_biases": slope.sum(axis=0),
    }


def train_network(
    crops: np.ndarray, probes: Probes, epochs: int, rng: np.random.Generator, threads: int | None
) -> Network:
    """With `epochs` 0, as many as suit the data."""
    labels, counts, classes = probes.labels, probes.epoch_counts, len(probes.tfs) + 1
    starting = {
        "filters": rng.normal(0, 0.1, (FILTERS, 3 * _TRIPLETS, 4)),
        "gains": np.ones(FILTERS),
        "shifts": np.zeros(FILTERS),
        "hidden_weights": rng.normal(0, FILTERS**-0.5, (FILTERS, HIDDEN)),
        "hidden_biases": np.zeros(HIDDEN),
        "output_weights": rng.normal(0, 0.3 * HIDDEN**-0.5, (HIDDEN, classes)),
        "output_biases": np.zeros(classes),
    }
    weights = {name: value.astype(np.float32) for name, value in starting.items()}
    moments = {name: np.zeros((2, value.size), np.float32) for name, value in weights.items()}
    total = int(counts.sum())
    log_priors = np.log(counts.clip(1) / total).astype(np.float32)
    seen = epochs * total or np.clip(12 * total, 2 * _HALF_BATCH * _MIN_STEPS, _PROBES_WORTH_SEEING)
    steps = -(-max(seen, total) // (2 * _HALF_BATCH))
    rounds = [probes.epoch(rng) for _ in range(-(-steps * 2 * _HALF_BATCH // total))]
    order = np.concatenate(rounds)[: steps * 2 * _HALF_BATCH].reshape(steps, 2, _HALF_BATCH)
    losses = []
    with ThreadPoolExecutor(min(thread_count(threads), 2)) as pool:
        for step, halves in enumerate(track(order, "Second stage"), 1):
            work = partial(_gradients, weights, _tables(weights["filters"]), log_priors)
            (first_loss, first), (second_loss, second) = pool.map(
                work, [(crops[rows], labels[rows]) for rows in halves]
            )
            losses.append((first_loss + second_loss) / halves.size)
            rate = _RATE * min(step / (0.1 * steps), (steps - step + 1) / (0.9 * steps))
            for name, value in weights.items():
                slope = (first[name] + second[name]).ravel() / halves.size
                _adamw(value.ravel(), slope, moments[name], step, rate, _DECAY * (value.ndim > 1))
    log.info("second stage: %d steps, training loss %.4f", steps, np.mean(losses[-50:]))

    tables, sample = _tables(weights["filters"]), order.ravel()[:20_000]
    responses = np.vstack([_convolve(tables, _triplets(crops[sample[part]]))[0] for part in slices(len(sample), 4096)])
    weights["gains"] /= np.sqrt(responses.var(axis=0) + np.float32(1e-6))
    weights["shifts"] -= responses.mean(axis=0) * weights["gains"]
    return Network(**weights)
