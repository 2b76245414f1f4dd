"""`bindkit.BindSpace`, the Python face of every command that uses a BindSpace model."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa

from bindkit.analysis.query import CALL_P_VALUE, SITE_P_VALUE, NullName, Query
from bindkit.dna.motif import consensus
from bindkit.errors import BindkitError
from bindkit.io.files import FilePath, check_output
from bindkit.io.genome import Genome
from bindkit.io.inputs import GenomeSource, Input, read_batches
from bindkit.io.matrices import matrix_frame, write_matrix
from bindkit.io.tables import TableSource
from bindkit.io.writers import deliver
from bindkit.space.model import HeadName, Model, Names
from bindkit.space.storage import load_model, save_model

if TYPE_CHECKING:
    import pandas as pd


class BindSpace:
    """TFs and 8-mers in one space. Get one from `load` or `fit`.

    The analyses share their arguments; docs/python.md has examples.

    - `source`: a path, a sequence, a list or dict of sequences, or a DataFrame with `sequence` or with
      `chrom`, `start` and `end`. Regions need a `genome`; `width` recentres them on their summits.
    - `tf`, `family`: narrow the result. `head`: a BindSpace+ head. `null`: `"paper"` for the paper's null.
    - `output`: stream to this file (`"-"` is standard output) and return None, instead of a DataFrame.
    - `threads`: by default all the cores. `scheduler`: the address of a Dask cluster to use instead.
    """

    def __init__(self, model: Model, path: FilePath | None = None) -> None:
        self._model, self._path = model, path
        self._last_query: tuple[object, Query] | None = None

    def __repr__(self) -> str:
        return f"<BindSpace: {len(self.tfs)} TFs, dimension {self._model.embedding.dimension}, window {self.window}>"

    @classmethod
    def load(cls, path: FilePath | None = None) -> "BindSpace":
        """A saved model or, by default, the shipped one."""
        return cls(load_model(path), path)

    def save(self, path: FilePath) -> None:
        save_model(self._model, path)

    @classmethod
    def fit(
        cls,
        probes: TableSource,
        *,
        recipe: str = "default",
        genome: GenomeSource = None,
        extend: "BindSpace | None" = None,
        threads: int | None = None,
        **settings: Any,
    ) -> "BindSpace":
        """Learn from a table of `sequence`, `tf` and optionally `family`; docs/training.md lists the settings.

        With a `genome`, p-values refer to genomic DNA. With `extend`, the result is that model plus these TFs.
        """
        from bindkit.space import extension, fitting
        from bindkit.space.probes import read_probes
        from bindkit.space.settings import choose_settings

        chosen, opened = choose_settings(recipe, **settings), None if genome is None else Genome.of(genome)
        if extend:
            return cls(extension.extend(extend._model, read_probes(probes), chosen, opened, threads))
        return cls(fitting.Fit(read_probes(probes), chosen, threads).finish(opened))

    @property
    def tfs(self) -> list[str]:
        return self._model.tfs

    @property
    def window(self) -> int:
        return self._model.window

    @property
    def provenance(self) -> dict[str, Any]:
        """How the model was made: settings, training history and sources."""
        return self._model.provenance

    def _query(
        self, tf: Names, family: Names, head: str, null: str, threads: int | None, scheduler: str | None = None
    ) -> Query:
        """The last query is kept, so that a loop of small calls folds its table only once."""
        labels = self._model.select(tf, family)
        key, last = (labels.tobytes(), head, null, threads, scheduler), self._last_query
        if last is None or last[0] != key:
            last = self._last_query = key, Query(self._model, labels, head, null, threads, scheduler)
        return last[1]

    def _check(self, output: FilePath | None, *inputs: object) -> None:
        check_output(output, self._path, *(own.path if isinstance(own, Genome) else own for own in inputs))

    def info(self, *, tf: Names = None, family: Names = None, output: FilePath | None = None) -> "pd.DataFrame":
        """A row per TF: `tf family evidence probes group background consensus`."""
        self._check(output)
        rows = [
            {
                "tf": (factor := self._model.factors[label]).name,
                "family": factor.family or None,
                "evidence": factor.evidence,
                "probes": factor.probes,
                "group": factor.group,
                "background": factor.background,
                "consensus": consensus(self._model.motifs[label]),
            }
            for label in self._model.select(tf, family)
        ]
        return deliver([pa.Table.from_pylist(rows)], output)

    def embed(self, source: Input, *, genome: GenomeSource = None, width: int | None = None) -> np.ndarray:
        """Each whole input as a point in the space, shape (inputs, dimension)."""
        batches = read_batches(source, genome, width)
        return np.vstack([self._model.embedding.embed(batch.sequences, self.window) for batch in batches])

    def embeddings(self, kind: Literal["tf", "family", "kmer", "token"] = "tf") -> "pd.DataFrame":
        """Vectors by name. `tf` ends with background; `token` needs a model trained with `keep_tokens`."""
        from bindkit.analysis.vectors import named_vectors

        return named_vectors(self._model, kind)

    def predict(
        self,
        source: Input,
        *,
        genome: GenomeSource = None,
        width: int | None = None,
        top: int = 1,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        null: NullName = "matched",
        output: FilePath | None = None,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> "pd.DataFrame":
        """The most probable TF for each input, in order; `top` rows each."""
        from bindkit.analysis.predict import predict

        self._check(output, source, genome)
        query = self._query(tf, family, head, null, threads, scheduler)
        return deliver(predict(query, read_batches(source, genome, width), top), output, threads)

    def score(
        self,
        source: Input,
        *,
        genome: GenomeSource = None,
        width: int | None = None,
        value: Literal["score", "p_value", "call"] = "score",
        p_value: float = CALL_P_VALUE,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        null: NullName = "matched",
        output: FilePath | None = None,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> "pd.DataFrame":
        """Inputs x TFs, after a `name` column. `output` may also end in .parquet, .h5ad or .mtx."""
        from bindkit.analysis.score import score

        self._check(output, source, genome)
        query = self._query(tf, family, head, null, threads, scheduler)
        rows = score(query, read_batches(source, genome, width), value, p_value)
        if output is None:
            return matrix_frame(rows, query.tfs)
        write_matrix(rows, {"tf": query.tfs, "family": query.families}, output, threads)
        return None

    def scan(
        self,
        source: Input,
        *,
        genome: GenomeSource = None,
        width: int | None = None,
        p_value: float = SITE_P_VALUE,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        null: NullName = "matched",
        output: FilePath | None = None,
        format: Literal["bed", "table", "fimo", "bigwig"] | None = None,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> "pd.DataFrame":
        """Every site with a window below `p_value`, sorted. `format` follows `output`'s extension by default."""
        from bindkit.analysis.scan import scan
        from bindkit.analysis.site_files import site_format, write_sites

        kind = site_format(output or "", format)
        self._check(None if format == "bigwig" else output, source, genome)
        query, opened = (
            self._query(tf, family, head, null, threads, scheduler),
            None if genome is None else Genome.of(genome),
        )
        results = scan(query, source, opened, width, p_value)
        if output is None:
            return deliver((found.table(query) for found in results), None)
        write_sites(results, query, output, kind, opened)
        return None

    def variants(
        self,
        vcf: TableSource,
        *,
        genome: Genome | FilePath,
        p_value: float = SITE_P_VALUE,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        annotated_vcf: FilePath | None = None,
        output: FilePath | None = None,
        seed: int = 0,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> "pd.DataFrame":
        """For each ALT, the TFs that gain or lose a site below `p_value`; with `tf`, always those named."""
        from bindkit.analysis.variants import variant_effects

        self._check(output, vcf, genome)
        self._check(annotated_vcf, vcf, genome)
        if annotated_vcf is not None and annotated_vcf == output:
            raise BindkitError("the table and the annotated VCF need different outputs")
        query = self._query(tf, family, head, "matched", threads, scheduler)
        tables = variant_effects(query, vcf, Genome.of(genome), p_value, tf is not None, annotated_vcf, seed)
        return deliver(tables, output, threads)

    def mutagenesis(
        self,
        source: Input,
        *,
        genome: GenomeSource = None,
        width: int | None = None,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        threads: int | None = None,
    ) -> "pd.DataFrame":
        """Every substitution's effect. With no TF named, on the most probable TF of the first input."""
        from bindkit.analysis.mutagenesis import mutagenesis
        from bindkit.analysis.predict import predict

        batches = list(read_batches(source, genome, width))
        query = self._query(tf, family, head, "matched", threads)
        if tf is None and family is None:
            leaders = deliver(predict(query, [batches[0].take(slice(1))], 2), None)["tf"]
            query = self._query(
                [name for name in leaders if name in self.tfs][:1] or self.tfs[0], None, head, "matched", threads
            )
        return deliver(mutagenesis(query, batches), None)

    def enrich(
        self,
        source: Input,
        *,
        background: Input | None = None,
        gc_matched: bool = False,
        genome: GenomeSource = None,
        width: int | None = None,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        seed: int = 0,
        threads: int | None = None,
    ) -> "pd.DataFrame":
        """TFs over-represented against a `background` set, GC-matched `genome`, or else dinucleotide shuffles."""
        from bindkit.analysis.enrich import enrich

        if gc_matched and (genome is None or background is not None):
            raise BindkitError("a GC-matched background needs --genome, and takes the place of --background")
        query, opened = (
            self._query(tf, family, head, "matched", threads),
            None if genome is None else Genome.of(genome),
        )
        controls = None if background is None else read_batches(background, opened, width)
        return enrich(query, read_batches(source, opened, width), controls, opened if gc_matched else None, seed)

    def annotate(
        self,
        adata: Any,
        *,
        genome: Genome | FilePath,
        width: int | None = None,
        p_value: float = CALL_P_VALUE,
        tf: Names = None,
        family: Names = None,
        head: HeadName = "label",
        threads: int | None = None,
    ) -> None:
        """Fill `varm["motif_match"]` and `uns["motif_name"]` of an AnnData whose variables are peaks."""
        from bindkit.analysis.single_cell import annotate

        annotate(self._query(tf, family, head, "matched", threads), adata, Genome.of(genome), width, p_value)
