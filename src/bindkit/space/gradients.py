"""The compiled steps of training. Tables are float32, with a multiple of LANES columns."""

import numpy as np

from bindkit.jit import compiled, compiled_floats
from bindkit.space.lanes import LANES, if_greater, load, splat, store
from bindkit.space.vocabulary import LONG_K, K

NEGATIVE_DRAWS = 50


@compiled_floats
def sum_members(source: np.ndarray, members: np.ndarray, bounds: np.ndarray, sums: np.ndarray) -> None:
    """`sums[i]` = the sum of the rows `members[bounds[i]:bounds[i + 1]]`: tokens into k-mers, or back."""
    for index in range(len(sums)):
        total = sums[index]
        total[:] = 0
        for member in members[bounds[index] : bounds[index + 1]]:
            row = source[member]
            for axis in range(len(total)):
                total[axis] += row[axis]


@compiled_floats
def adagrad(weights: np.ndarray, gradients: np.ndarray, squares: np.ndarray, rate: float, max_norm: float) -> None:
    """One accumulator a row, and rows clipped to `max_norm` unless that is 0, as in StarSpace."""
    for index in range(len(weights)):
        row, gradient = weights[index], gradients[index]
        square = np.float32(0)
        for axis in range(len(row)):
            square += gradient[axis] * gradient[axis]
        if square == 0:
            continue
        squares[index] += square / len(row)
        step, norm = np.float32(rate / np.sqrt(squares[index] + 1e-10)), np.float32(0)
        for axis in range(len(row)):
            row[axis] -= step * gradient[axis]
            norm += row[axis] * row[axis]
        if 0 < max_norm * max_norm < norm:
            row *= np.float32(max_norm / np.sqrt(norm))


@compiled
def pool_windows(table: np.ndarray, streams: np.ndarray, offsets: np.ndarray, window: int) -> tuple:
    """Per probe and column: the best window's sum of rows, and where that window starts."""
    columns = table.shape[1]
    best = np.empty((len(offsets) - 1, columns), np.float32)
    starts = np.empty(best.shape, np.int32)
    for index in range(len(best)):
        first, length = offsets[index], offsets[index + 1] - offsets[index]
        width = min(window, length)
        for column in range(0, columns, LANES):
            total, highest, place = splat(np.float32(0)), splat(np.float32(-np.inf)), splat(np.int32(0))
            for start in range(K - width, length - width + 1):
                for stream in range(len(streams)):
                    entering = start + width - (LONG_K if stream else K)
                    if entering >= 0:
                        total = total + load(table, streams[stream, first + entering] * columns + column)
                    if start > 0:
                        total = total - load(table, streams[stream, first + start - 1] * columns + column)
                if start >= 0:
                    place = if_greater(total, highest, splat(np.int32(start)), place)
                    highest = if_greater(total, highest, total, highest)
            store(best, index * columns + column, highest)
            store(starts, index * columns + column, place)
    return best, starts


@compiled
def spread_windows(
    gradients: np.ndarray,
    starts: np.ndarray,
    streams: np.ndarray,
    offsets: np.ndarray,
    window: int,
    column: int,
    block: np.ndarray,
) -> None:
    """The transpose of `pool_windows` for LANES columns, added into `block` (rows, LANES)."""
    zero = splat(np.float32(0))
    for index in range(len(gradients)):
        gradient = load(gradients, index * gradients.shape[1] + column)
        start = load(starts, index * gradients.shape[1] + column)
        for stream in range(len(streams)):
            k = LONG_K if stream else K
            for position in range(offsets[index + 1] - offsets[index] - k + 1):
                reached = if_greater(start, splat(np.int32(position - window + k - 1)), gradient, zero)
                row = streams[stream, offsets[index] + position] * LANES
                store(block, row, load(block, row) + if_greater(start, splat(np.int32(position)), zero, reached))


@compiled
def hinge_loss(scores: np.ndarray, labels: np.ndarray, drawn: np.ndarray, most: int, margin: float) -> tuple:
    """Summed loss and its gradient. Row `i` averages its first `most` violators among `drawn[i:i + 50]`."""
    loss, gradients = 0.0, np.zeros(scores.shape, np.float32)
    violators = np.empty(most, np.int64)
    for index, label in enumerate(labels):
        count, excess = 0, 0.0
        for rival in drawn[index : index + NEGATIVE_DRAWS]:
            violation = margin - scores[index, label] + scores[index, rival]
            if rival != label and violation > 0 and count < most:
                violators[count] = rival
                count, excess = count + 1, excess + violation
        for rival in violators[:count]:
            gradients[index, rival] += 1 / count
        if count:
            loss, gradients[index, label] = loss + excess / count, -1
    return loss, gradients


def softmax(logits: np.ndarray) -> np.ndarray:
    # The floor keeps denormal numbers, which are very slow, out of later matrix products.
    exponentials = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    exponentials /= exponentials.sum(axis=1, keepdims=True)
    return exponentials


def softmax_loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Summed loss and its gradient."""
    gradients, own = softmax(logits), (np.arange(len(labels)), labels)
    loss = -float(np.log(gradients[own]).sum())
    gradients[own] -= 1
    return loss, gradients
