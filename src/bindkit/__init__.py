"""Which transcription factor binds a piece of DNA, where, and in which cell type."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bindkit.errors import BindkitError

if TYPE_CHECKING:
    from bindkit.analysis.bindspace import BindSpace

__all__ = ["BindSpace", "BindkitError"]

# Loaded on first use, so that `--help` pays for neither Numba nor PyTorch.
_HOMES = {
    "BindSpace": "bindkit.analysis.bindspace",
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
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'bindkit' has no attribute {name!r}")
