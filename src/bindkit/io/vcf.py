"""VCF, read as text so that any compression works and an annotated copy keeps every other byte."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO
from urllib.parse import quote

import numpy as np

from bindkit.errors import BindkitError, input_error
from bindkit.io.bed import MAX_COORDINATE, whole_number
from bindkit.io.files import NumberedLines, read_lines
from bindkit.io.tables import HEADER_SEARCH_LINES, TableSource, find_header, is_frame, parse_table, read_table

BATCH_RECORDS = 8192
_BATCH_CHARACTERS = 1 << 25
_COLUMNS = ["chrom", "pos", "ref", "alt"]
_TITLES = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
_INFO_KEY = "BINDKIT"
_INFO_HEADER = f'##INFO=<ID={_INFO_KEY},Number=.,Type=String,Description="TF binding: ALT|tf|effect|delta|p_value">'
_BASES = re.compile(r"[ACGTNRYSWKMBDHVacgtnryswkmbdhv]+")
is_bases = _BASES.fullmatch


@dataclass(frozen=True)
class Variants:
    """A row per ALT. `positions` count from 1. `records[i]` indexes `fields`, the split lines."""

    chroms: list[str]
    positions: np.ndarray
    ids: list[str]
    refs: list[str]
    alts: list[str]
    records: list[int]
    fields: list[list[str]]


def _split(line: str) -> list[str]:
    fields = line.split("\t", 8)
    return [field.strip() for field in fields] if len(fields) >= 5 else line.split(None, 8)


def _variants(rows: list[tuple[int, list[str]]], source: object) -> Variants:
    alleles: list[tuple] = []
    for record, (number, fields) in enumerate(rows):
        if len(fields) < 5 or not is_bases(fields[3]):
            raise input_error(source, "a VCF record starts CHROM, POS, ID, REF, ALT, and REF holds bases", number)
        try:
            position = whole_number(fields[1])
        except BindkitError as error:
            raise input_error(source, str(error), number) from None
        if not 0 <= position <= MAX_COORDINATE:
            raise input_error(source, "POS must lie between 0 and 2^40", number)
        alleles += [(fields[0], position, fields[2], fields[3], alt, record) for alt in fields[4].split(",")]
    chroms, positions, ids, refs, alts, records = ([allele[column] for allele in alleles] for column in range(6))
    return Variants(chroms, np.array(positions, np.int64), ids, refs, alts, records, [row[1] for row in rows])


def _batches(rows: Iterator[tuple[int, list[str]]], source: object) -> Iterator[Variants]:
    batch: list[tuple[int, list[str]]] = []
    size = 0
    for row in rows:
        if len(batch) == BATCH_RECORDS or size > _BATCH_CHARACTERS:
            yield _variants(batch, source)
            batch, size = [], 0
        batch.append(row)
        size += len(row[1][-1])
    yield _variants(batch, source)


def read_vcf(source: TableSource) -> tuple[list[str], Iterator[Variants]]:
    """Header lines, and the records in batches. A table with chrom, pos, ref and alt will also do."""
    header: list[str] = []
    if is_frame(source):
        tables = iter([read_table(source, _COLUMNS)])
    else:
        lines: NumberedLines = read_lines(source)
        head = []
        for row in lines:
            if row[1].startswith("##"):
                header.append(row[1])
            else:
                head = [row, *islice(lines, HEADER_SEARCH_LINES)]
                break
        has_titles = bool(head) and head[0][1].upper().split()[:5] == _TITLES.split()[:5]
        if has_titles or not find_header(head, _COLUMNS):
            header += [head[0][1] if has_titles and "INFO" in head[0][1] else _TITLES]
            rows = ((number, _split(line)) for number, line in chain(head, lines) if not line.startswith("#"))
            return header, _batches(rows, source)
        tables = parse_table(chain(head, lines), source, _COLUMNS, _BATCH_CHARACTERS)
    cells = (
        (number, [chrom, pos, name or ".", ref, alt])
        for table in tables
        for number, name, chrom, pos, ref, alt in zip(
            table.lines, table["id"], *map(table.filled, _COLUMNS), strict=True
        )
    )
    return [*header, _TITLES], _batches(cells, "DataFrame" if is_frame(source) else source)


def write_header(stream: IO[bytes], header: list[str]) -> None:
    kept = [line for line in header[:-1] if not line.startswith(f"##INFO=<ID={_INFO_KEY},")]
    if not kept or not kept[0].startswith("##fileformat"):
        kept.insert(0, "##fileformat=VCFv4.2")
    stream.write("\n".join([*kept, _INFO_HEADER, header[-1], ""]).encode())


def write_annotated(stream: IO[bytes], variants: Variants, notes: Iterable[tuple[int, tuple[str, ...]]]) -> None:
    """The records again, with each note on a row of `variants` added to its record's INFO."""
    added: dict[int, list[str]] = {}
    for row, facts in notes:
        note = "|".join(quote(fact, safe="+") for fact in (variants.alts[row], *facts))
        added.setdefault(variants.records[row], []).append(note)
    lines = []
    for record, fields in enumerate(variants.fields):
        fields = fields + ["."] * (8 - len(fields))
        info = [item for item in fields[7].split(";") if item not in ("", ".") and not item.startswith(f"{_INFO_KEY}=")]
        info += [f"{_INFO_KEY}={','.join(added[record])}"] if record in added else []
        lines.append("\t".join([*fields[:7], ";".join(info) or ".", *fields[8:]]) + "\n")
    stream.write("".join(lines).encode())
