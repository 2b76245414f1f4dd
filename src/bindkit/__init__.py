"""Which transcription factor binds a piece of DNA, where, and in which cell type."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bindkit.errors import BindkitError, require

if TYPE_CHECKING:
    from bindkit.analysis.bindspace import BindSpace
    from bindkit.analysis.plots import plot_enrichment, plot_mutagenesis
    from bindkit.assays.prepare import prepare
    from bindkit.celltype.hample import Hample as Hample
    from bindkit.evaluation.celltype import evaluate_celltype as evaluate_celltype
    from bindkit.evaluation.evaluate import evaluate
    from bindkit.evaluation.tune import tune
    from bindkit.explanation.celltype import explain_celltype as explain_celltype
    from bindkit.explanation.explain import explain
    from bindkit.io.ena import fetch_ena
    from bindkit.io.encode import fetch_encode
    from bindkit.io.genome import Genome

# What needs PyTorch is left out, so that `import *` works without it.
__all__ = [
    "BindSpace",
    "BindkitError",
    "Genome",
    "evaluate",
    "explain",
    "fetch_ena",
    "fetch_encode",
    "plot_enrichment",
    "plot_mutagenesis",
    "prepare",
    "tune",
]

# Loaded on first use, so that `--help` pays for neither Numba nor PyTorch.
_HOMES = {
    "BindSpace": "bindkit.analysis.bindspace",
    "Genome": "bindkit.io.genome",
    "Hample": "bindkit.celltype.hample",
    "evaluate": "bindkit.evaluation.evaluate",
    "evaluate_celltype": "bindkit.evaluation.celltype",
    "explain_celltype": "bindkit.explanation.celltype",
    "explain": "bindkit.explanation.explain",
    "fetch_ena": "bindkit.io.ena",
    "fetch_encode": "bindkit.io.encode",
    "plot_enrichment": "bindkit.analysis.plots",
    "plot_mutagenesis": "bindkit.analysis.plots",
    "prepare": "bindkit.assays.prepare",
    "tune": "bindkit.evaluation.tune",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("bindkit")
    if name in _HOMES:
        if "celltype" in _HOMES[name]:
            require("torch", "celltype", "cell-type prediction")
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'bindkit' has no attribute {name!r}")
