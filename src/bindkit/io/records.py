"""FASTA, FASTQ and one sequence a line, parsed a block at a time.

No record is held whole and no Python object is made per line, which is what lets a genome stream
through in flat memory at the speed of the scoring kernel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bindkit.dna.sequences import NotDnaError, Sequences
from bindkit.errors import input_error
from bindkit.jit import compiled

RecordFormat = Literal["fasta", "fastq", "plain"]

MAX_RECORD_BASES = 1_000_000_000
_LF, _CR, _SPACE, _FASTA_MARK, _COMMENT_MARK, _FASTQ_MARK, _QUALITY_MARK = b"\n\r >;@+"


@dataclass(frozen=True)
class Records:
    """If `continued`, the first sequence is more of the previous block's last record."""

    names: list[str]
    sequences: Sequences
    continued: bool = False


@compiled
def _find_lines(text: np.ndarray) -> np.ndarray:
    """Start, end and number (from 0) of each line that is not blank; the last row holds the line count."""
    most = 2
    for position in range(len(text)):
        most += (text[position] == _LF) | (text[position] == _CR)
    lines = np.zeros((most, 3), np.int64)
    count = number = position = 0
    while position < len(text):
        if text[position] > _SPACE:
            lines[count, 0], lines[count, 2] = position, number
            while position < len(text) and text[np.uint64(position)] > _CR:
                position += 1
            while position < len(text) and text[position] != _LF and text[position] != _CR:
                position += 1
            lines[count, 1] = position
            while text[lines[count, 1] - 1] <= _SPACE:
                lines[count, 1] -= 1
            count += 1
        else:
            before_lf = position + 1 < len(text) and text[position + 1] == _LF
            number += text[position] == _LF or (text[position] == _CR and not before_lf)
            position += 1
    lines[count, 2] = number
    return lines[: count + 1]


@compiled
def _find_fastq_records(marks: np.ndarray, lengths: np.ndarray) -> tuple:
    """Header lines of the complete records, the first line left over, and whether that is malformed."""
    headers = np.empty(len(marks) // 2, np.int64)
    count = line = 0
    while line + 1 < len(marks):
        size = 2 if marks[line + 1] == _QUALITY_MARK else 4  # Trimming leaves reads with no bases.
        if marks[line] != _FASTQ_MARK:
            return headers[:count], line, True
        if line + size > len(marks):
            break
        if size == 4 and (marks[line + 2] != _QUALITY_MARK or lengths[line + 1] != lengths[line + 3]):
            return headers[:count], line, True
        headers[count] = line
        count, line = count + 1, line + size
    return headers[:count], line, False


class _Block:
    """A block's lines, and the means to report on them."""

    def __init__(self, text: bytes, first_line: int, source: object) -> None:
        letters = np.frombuffer(text, np.uint8)
        lines = _find_lines(letters)
        self.text, self.source = text, source
        self.starts, self.ends = lines[:-1, 0], lines[:-1, 1]
        self.numbers = lines[:, 2] + first_line
        self.marks = letters[self.starts]

    def encode(self, lines: np.ndarray, skipped: np.ndarray) -> Sequences:
        starts = self.starts[lines]
        try:
            return Sequences.from_text(self.text, starts, np.where(skipped, starts, self.ends[lines]))
        except NotDnaError as error:
            raise input_error(self.source, str(error), self.numbers[lines[error.index]]) from None

    def names(self, headers: np.ndarray) -> list[str]:
        spans = zip(self.starts[headers].tolist(), self.ends[headers].tolist(), strict=True)
        words = b"\n".join([(self.text[start + 1 : end].split(None, 1) or [b""])[0] for start, end in spans])
        return words.decode(errors="backslashreplace").split("\n")[: len(headers)]


def parse_records(
    blocks: Iterable[bytes], kind: RecordFormat, source: object, *, named: bool = True
) -> Iterator[Records]:
    """Long FASTA records come in pieces; see `whole_records`. Names are empty unless `named`."""
    first_line, rest = 1, b""
    for text in blocks:
        block = _Block(rest + text, first_line, source)
        lines = np.arange(len(block.marks))
        used, continued, headers = len(lines), False, lines[:0]
        if kind == "fasta" and used:
            is_header = block.marks == _FASTA_MARK
            by_line = block.encode(lines, is_header | (block.marks == _COMMENT_MARK))
            headers, continued = lines[is_header], not is_header[0]
            borders = np.concatenate([lines[: int(continued)], headers, [used]])
            sequences = Sequences(by_line.codes, by_line.offsets[borders])
        elif kind == "fastq":
            headers, used, malformed = _find_fastq_records(block.marks, block.ends - block.starts)
            if malformed:
                problem = "a FASTQ record needs four lines: @name, bases, + and as many quality letters"
                raise input_error(source, problem, block.numbers[used])
            sequences = block.encode(headers + 1, block.marks[headers + 1] == _QUALITY_MARK)
        else:
            sequences = block.encode(lines[block.marks != ord("#")], np.array(False))
        first_line = block.numbers[used]
        rest = block.text[block.starts[used] :] if used < len(lines) else b""
        if len(sequences):
            names = block.names(headers) if named else []
            yield Records([""] * (len(sequences) - len(names)) + names, sequences, continued)
    if rest:
        raise input_error(source, "the last FASTQ record is cut short; the file is truncated", first_line)


def whole_records(pieces: Iterable[Records], source: object) -> Iterator[Records]:
    """The same records, with none split between blocks."""
    held: list[Records] = []
    open_length = 0
    for piece in pieces:
        if piece.continued and held:
            open_length += len(piece.sequences[0])
            if open_length > MAX_RECORD_BASES:
                raise input_error(source, f"a record is over {MAX_RECORD_BASES:,} bases; split it, or use `scan`")
            held.append(Records([], piece.sequences.take(slice(1))))
        if piece.continued:
            piece = Records(piece.names[1:], piece.sequences.take(slice(1, None)))
        if piece.names:
            if held:
                yield _join(held)
            held, open_length = [piece], int(piece.sequences.lengths[-1])
    if held:
        yield _join(held)


def _join(held: list[Records]) -> Records:
    codes = np.concatenate([piece.sequences.codes for piece in held])
    names, offsets = held[0].names, np.append(held[0].sequences.offsets[:-1], len(codes))
    held.clear()
    return Records(names, Sequences(codes, offsets))
