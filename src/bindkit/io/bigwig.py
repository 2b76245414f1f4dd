"""Writing bigWig."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from bindkit.errors import BindkitError
from bindkit.io.files import FilePath, atomic_path

Intervals = tuple[str, np.ndarray, np.ndarray, np.ndarray]


def write_bigwig(path: FilePath, lengths: dict[str, int], parts: Iterable[Intervals]) -> None:
    """Each part is a contig with starts, ends and values. A contig's parts come together and in order."""
    import pybigtools

    # pybigtools says nothing when it is given bad intervals, or when their iterator raises.
    failures: list[BaseException] = []

    def rows() -> Iterator[tuple[str, int, int, float]]:
        reached: dict[str, int] = {}
        try:
            for contig, starts, ends, values in parts:
                is_back = contig in reached and contig != next(reversed(reached))
                if len(starts) and (is_back or (starts < np.append(reached.get(contig, 0), ends[:-1])).any()):
                    raise BindkitError(f"intervals on {contig} overlap or are out of order; is its name repeated?")
                for start, end, value in zip(starts.tolist(), ends.tolist(), values.tolist(), strict=True):
                    reached[contig] = end
                    yield contig, start, end, value
        except BaseException as error:
            failures.append(error)
        if not reached:  # A bigWig cannot be empty.
            yield max(lengths, key=lengths.__getitem__), 0, 1, 0.0

    with atomic_path(path) as scratch:
        # It also chooses the format by the name.
        named = scratch.with_name(scratch.name + ".bw")
        try:
            pybigtools.open(os.fspath(named), "w").write(lengths, rows())
            if failures:
                raise failures[0]
            try:
                pybigtools.open(os.fspath(named)).close()
            except Exception as error:
                raise BindkitError(f"{path} could not be written; is the disk full?") from error
            named.replace(scratch)
        finally:
            named.unlink(missing_ok=True)
