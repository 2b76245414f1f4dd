"""A scan's sites in the formats that other tools read."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from bindkit.analysis.query import Query, coded
from bindkit.analysis.scan import Found
from bindkit.dna.sequences import Sequences, decode, reverse_complement
from bindkit.errors import BindkitError, match_name
from bindkit.io.bigwig import Intervals, write_bigwig
from bindkit.io.files import FilePath, extension, file_name, output_folder
from bindkit.io.genome import Genome
from bindkit.io.writers import write_tables

SiteFormat = Literal["bed", "table", "fimo", "bigwig"]

_BY_EXTENSION = {"tsv": "table", "csv": "table", "parquet": "table", "bw": "bigwig", "bigwig": "bigwig"}


def site_format(path: FilePath, wanted: str | None) -> str:
    if wanted is None:
        return _BY_EXTENSION.get(extension(path), "bed")
    return match_name(wanted, get_args(SiteFormat), "format")


def _fimo_table(found: Found, query: Query) -> pa.Table:
    """FIMO counts from 1, has no unstranded sites, and leaves q-values empty when it streams."""
    table, sequences, is_reverse = found.table(query), found.sequences(), found.sites.strands == 1
    codes, count = sequences.codes, len(sequences)
    # The reverse complement of all the sites is that of each, in reverse order.
    both = Sequences(
        np.append(codes, reverse_complement(codes)),
        np.append(sequences.offsets, 2 * len(codes) - sequences.offsets[-2::-1]),
    )
    matched = both.take(np.where(is_reverse, 2 * count - 1 - np.arange(count), np.arange(count)))
    text = pa.LargeStringArray.from_buffers(
        count, pa.py_buffer(matched.offsets), pa.py_buffer(decode(matched.codes).encode())
    )
    return pa.table(
        {
            "motif_id": table["name"],
            "motif_alt_id": table["name"],
            "sequence_name": table["chrom"],
            "start": found.starts + 1,
            "stop": found.ends,
            "strand": coded(is_reverse.astype(int), ["+", "-"]),
            "score": table["window_score"],
            "p-value": table["p_value"],
            "q-value": pa.repeat("", count),
            "matched_sequence": text,
        }
    )


def _write_bigwigs(results: Iterable[Found], query: Query, path: FilePath, genome: Genome | None) -> None:
    """-log10 p over each site: one file, or a folder with one for each TF."""
    is_one_file = _BY_EXTENSION.get(extension(path)) == "bigwig"
    if path == "-" or (is_one_file and len(query.labels) > 1):
        raise BindkitError("a bigWig holds one TF: give --tf and -o X.bw, or --format bigwig and -o FOLDER")
    lengths: dict[str, int] = {}
    tracks: dict[int, list[Intervals]] = defaultdict(list)
    for found in results:
        stretch, sites = found.stretch, found.sites
        for name, end in zip(stretch.names, (stretch.origins + stretch.sequences.lengths).tolist(), strict=True):
            lengths[name] = max(lengths.get(name, 1), end, genome.length(name) if genome else 0)
        keys = sites.rows * len(query.labels) + sites.labels
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
            spans = found.starts[rows].astype(np.uint32), found.ends[rows].astype(np.uint32)
            values = found.significance[rows] / np.float32(np.log(10))
            tracks[sites.labels[rows[0]]].append((stretch.names[sites.rows[rows[0]]], *spans, values))
    for label, tf in enumerate(query.tfs):
        write_bigwig(path if is_one_file else output_folder(path) / f"{file_name(tf)}.bw", lengths, tracks[label])


def write_sites(results: Iterable[Found], query: Query, path: FilePath, kind: str, genome: Genome | None) -> None:
    if kind == "bigwig":
        _write_bigwigs(results, query, path, genome)
    elif kind == "bed":
        tables = (found.table(query).select(range(6)) for found in results)
        write_tables(tables, path, header=False, threads=query.threads)
    else:
        build = _fimo_table if kind == "fimo" else Found.table
        write_tables((build(found, query) for found in results), path, threads=query.threads)
