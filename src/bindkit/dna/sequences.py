"""Bases as the codes A=0, C=1, G=2, T=3 and unknown=4, and many sequences in one array."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bindkit.errors import BindkitError
from bindkit.jit import compiled

UNKNOWN = 4
NOT_DNA = 6  # Between the two lies the code of white space.

LETTER_CODES = np.full(256, NOT_DNA, np.uint8)
for _code, _letters in enumerate(["A", "C", "G", "TU", "NRYSWKMBDHVX", " \t\r\n"]):
    LETTER_CODES[list((_letters + _letters.lower()).encode())] = _code

_LETTERS = np.frombuffer(b"ACGTN", np.uint8)
_COMPLEMENT = np.array([3, 2, 1, 0, UNKNOWN], np.uint8)


class NotDnaError(BindkitError):
    """`index` counts sequences from 0, so that a reader can name the line."""

    def __init__(self, letter: str, index: int) -> None:
        super().__init__(f"{letter!r} is not a DNA letter; give nucleotides (ACGT or IUPAC), not protein")
        self.index = index


@compiled
def _encode_spans(text: np.ndarray, starts: np.ndarray, ends: np.ndarray, letter_codes: np.ndarray) -> tuple:
    codes = np.empty((ends - starts).sum(), np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int64)
    filled = 0
    for span in range(len(starts)):
        for position in range(starts[span], ends[span]):
            code = letter_codes[text[np.uint64(position)]]
            if code <= UNKNOWN:
                codes[np.uint64(filled)] = code
                filled += 1
            elif code == NOT_DNA:
                return codes, offsets, span, position
        offsets[span + 1] = filled
    return codes[:filled], offsets, -1, -1


@compiled
def copy_spans(
    codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray, into: np.ndarray, places: np.ndarray
) -> None:
    for span in range(len(starts)):
        source, target = codes[starts[span] :], into[places[span] : places[span] + lengths[span]]
        for position in range(len(target)):
            target[position] = source[position]


@compiled
def _count_bases(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    counts = np.zeros((2, len(offsets) - 1), np.int64)
    for index in range(len(offsets) - 1):
        bases = codes[offsets[index] : offsets[index + 1]]
        strong = known = 0
        for position in range(len(bases)):
            strong += (bases[position] == 1) | (bases[position] == 2)
            known += bases[position] < UNKNOWN
        counts[0, index], counts[1, index] = strong, known
    return counts


def offsets_of(lengths: np.ndarray | Sequence[int]) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


@dataclass(frozen=True)
class Sequences:
    """Sequence `i` is `codes[offsets[i]:offsets[i + 1]]`; `offsets` runs from 0 to `len(codes)`."""

    codes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def empty(cls) -> "Sequences":
        return cls(np.empty(0, np.uint8), np.zeros(1, np.int64))

    @classmethod
    def from_text(cls, text: bytes, starts: np.ndarray, ends: np.ndarray) -> "Sequences":
        """One sequence per span of `text`. White space is dropped."""
        letters = np.frombuffer(text, np.uint8)
        starts, ends = np.ascontiguousarray(starts), np.ascontiguousarray(ends)
        codes, offsets, bad_span, bad_position = _encode_spans(letters, starts, ends, LETTER_CODES)
        if bad_span >= 0:
            raise NotDnaError(text[bad_position : bad_position + 4].decode(errors="replace")[0], bad_span)
        return cls(codes, offsets)

    @classmethod
    def from_strings(cls, strings: Iterable[str]) -> "Sequences":
        texts = [string.encode() for string in strings]
        offsets = offsets_of([len(text) for text in texts])
        return cls.from_text(b"".join(texts), offsets[:-1], offsets[1:])

    @classmethod
    def from_matrix(cls, codes: np.ndarray) -> "Sequences":
        """From codes of shape (sequences, length)."""
        return cls(np.ascontiguousarray(codes, np.uint8).ravel(), np.arange(len(codes) + 1) * codes.shape[1])

    @classmethod
    def from_spans(cls, codes: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> "Sequences":
        """Copies of spans that lie inside `codes`."""
        offsets = offsets_of(lengths)
        copied = np.empty(offsets[-1], np.uint8)
        copy_spans(codes, np.ascontiguousarray(starts, np.int64), np.diff(offsets), copied, offsets)
        return cls(copied, offsets)

    @classmethod
    def concatenate(cls, parts: Sequence["Sequences"]) -> "Sequences":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.codes for part in parts]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.codes[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    def take(self, rows: np.ndarray | slice) -> "Sequences":
        """The sequences that an index array, a mask or a slice picks."""
        starts = self.offsets[:-1][rows]
        return Sequences.from_spans(self.codes, starts, self.offsets[1:][rows] - starts)

    def strings(self) -> list[str]:
        text = decode(self.codes)
        return [text[start:end] for start, end in pairwise(self.offsets.tolist())]

    def gc_content(self) -> np.ndarray:
        """The share of G and C among each sequence's known bases; 0.5 where there is none."""
        strong, known = _count_bases(self.codes, self.offsets)
        return np.where(known > 0, strong / np.maximum(known, 1), 0.5)


def encode(sequence: str) -> np.ndarray:
    return Sequences.from_strings([sequence]).codes


def decode(codes: np.ndarray) -> str:
    return _LETTERS[codes].tobytes().decode()


def reverse_complement(codes: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return _COMPLEMENT[codes[..., ::-1]]


@compiled
def _orient(codes: np.ndarray, offsets: np.ndarray, complement: np.ndarray) -> tuple:
    oriented, flipped = codes.copy(), np.zeros(len(offsets) - 1, np.bool_)
    for index in range(len(flipped)):
        start, end = offsets[index], offsets[index + 1]
        step = 0
        while start + step < end and codes[start + step] == complement[codes[end - 1 - step]]:
            step += 1
        if start + step < end and codes[start + step] > complement[codes[end - 1 - step]]:
            flipped[index] = True
            for step in range(end - start):
                oriented[start + step] = complement[codes[end - 1 - step]]
    return oriented, flipped


def canonical_strands(sequences: Sequences) -> tuple[Sequences, np.ndarray]:
    """Each sequence or its reverse complement, whichever sorts first, and which were flipped."""
    codes, flipped = _orient(sequences.codes, sequences.offsets, _COMPLEMENT)
    return Sequences(codes, sequences.offsets), flipped
