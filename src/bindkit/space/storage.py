"""A BindSpace as one file. docs/model-format.md is the specification."""

from dataclasses import asdict, fields, is_dataclass
from importlib.resources import as_file, files
from typing import Any, get_type_hints

import numpy as np

from bindkit.io.files import FilePath
from bindkit.io.modelfile import Tensors, read_model, write_model
from bindkit.space.classifier import Classifier
from bindkit.space.embedding import MAX_DIMENSION, Embedding, Vectors
from bindkit.space.kernel import MAX_WINDOW, MIN_WINDOW
from bindkit.space.lanes import LANES
from bindkit.space.model import Factor, Head, Model
from bindkit.space.motifs import MAX_MOTIF_WIDTH, Motifs
from bindkit.space.network import MAX_CONTEXT, Network
from bindkit.space.null import GC_NODES, LEVELS
from bindkit.space.vocabulary import KMERS, LONG_K, NO_KMER

FORMAT_VERSION = 1
_PLAIN_FIELDS = ("family_names", "window", "context", "cosine", "background_odds", "provenance")
_PARTS = {"embedding": Embedding, "family_vectors": Vectors, "motifs": Motifs}
_SECOND_STAGE = {"network": Network, "table_classifier": Classifier}


def _flatten(name: str, part: Any) -> Tensors:
    if not is_dataclass(part):
        return {} if part is None else {name: part}
    nested = (_flatten(f"{name}.{field.name}", getattr(part, field.name)) for field in fields(part))
    return {key: tensor for tensors in nested for key, tensor in tensors.items()}


def _assemble(name: str, kind: Any, tensors: Tensors) -> Any:
    if kind is np.ndarray:
        return tensors[name]
    return kind(**{key: _assemble(f"{name}.{key}", own, tensors) for key, own in get_type_hints(kind).items()})


def save_model(model: Model, path: FilePath) -> None:
    parts = {name: getattr(model, name) for name in (*_PARTS, *_SECOND_STAGE, "tokens")}
    parts |= {f"heads.{name}": head for name, head in model.heads.items()}
    tensors = {key: tensor for name, part in parts.items() for key, tensor in _flatten(name, part).items()}
    metadata = {name: getattr(model, name) for name in _PLAIN_FIELDS}
    metadata |= {"factors": [asdict(factor) for factor in model.factors], "heads": list(model.heads)}
    write_model(path, "bindspace", FORMAT_VERSION, tensors, metadata)


def load_model(path: FilePath | None = None) -> Model:
    """By default, the model that ships with bindkit."""
    if path is None:
        with as_file(files("bindkit") / "data" / "vertebrates.safetensors") as shipped:
            return load_model(shipped)
    with read_model(path, "bindspace", FORMAT_VERSION) as (tensors, metadata):
        parts = _PARTS | (_SECOND_STAGE if "network.filters" in tensors else {})
        model = Model(
            factors=[Factor(**factor) for factor in metadata["factors"]],
            heads={name: _assemble(f"heads.{name}", Head, tensors) for name in metadata["heads"]},
            tokens=tensors.get("tokens"),
            **{name: _assemble(name, kind, tensors) for name, kind in parts.items()},
            **{name: metadata[name] for name in _PLAIN_FIELDS},
        )
        _check(model, tensors)
        return model


def _expected_tensors(model: Model) -> dict[str, tuple[str, tuple[int, ...]]]:
    tfs, dimension, long_kmers = (len(model.factors), model.embedding.dimension, len(model.embedding.long_kmers))
    expected: dict[str, tuple[str, tuple[int, ...]]] = {
        "embedding.values": ("int8", (KMERS + 1 + long_kmers, dimension)),
        "embedding.scales": ("float32", (dimension,)),
        "embedding.long_kmers": ("int32", (long_kmers,)),
        "family_vectors.values": ("int8", (len(model.family_names), dimension)),
        "family_vectors.scales": ("float32", (len(model.family_names),)),
        "motifs.columns": ("float32", (model.motifs.offsets[-1], 4)),
        "motifs.offsets": ("int64", (tfs + 1,)),
    }
    classifier = {own.name: ("int64" if own.name == "pools" else "float32", (tfs,)) for own in fields(Classifier)}
    for name, head in model.heads.items():
        own: dict[str, tuple[str, tuple[int, ...]]] = {
            "vectors.values": ("int8", (tfs + 1, dimension)),
            "vectors.scales": ("float32", (tfs + 1,)),
            "steps": ("float32", (tfs + 1,)),
            "nulls.tries": ("float64", (len(head.nulls.sequence.lengths),)),
        }
        for null, lengths in {"window": 1, "paper": 1, "sequence": max(len(head.nulls.tries), 1)}.items():
            own[f"nulls.{null}.values"] = ("int16", (lengths, len(GC_NODES), len(LEVELS), tfs))
            own[f"nulls.{null}.lengths"] = ("int64", (lengths,))
        own |= {f"classifier.{key}": form for key, form in classifier.items()}
        expected |= {f"heads.{name}.{key}": form for key, form in own.items()}
    if model.network:
        filters, hidden = max(len(model.network.gains) // LANES, 1) * LANES, len(model.network.hidden_biases)
        shapes = [(filters, 15, 4), (filters,), (filters,), (filters, hidden), (hidden,), (hidden, tfs + 1), (tfs + 1,)]
        expected |= {f"network.{f.name}": ("float32", shape) for f, shape in zip(fields(Network), shapes, strict=True)}
        expected |= {f"table_classifier.{key}": form for key, form in classifier.items()}
    return expected


def _check(model: Model, tensors: Tensors) -> None:
    """The kernels index without checking bounds, so nothing in a file is taken on trust."""
    for name, (dtype, shape) in _expected_tensors(model).items():
        if (
            tensors[name].dtype != dtype
            or tensors[name].shape != shape
            or not (dtype[0] == "i" or np.isfinite(tensors[name]).all())
        ):
            raise ValueError(f"{name} should be finite {dtype} of shape {shape}")
    widths, long_kmers = np.diff(model.motifs.offsets), model.embedding.long_kmers
    texts = [(own.name, own.family, own.evidence, own.group, own.background) for own in model.factors]
    conditions = {
        "TFs": len(set(model.tfs)) == len(model.tfs) > 0 and all(type(x) is str for own in texts for x in own),
        "heads": "label" in model.heads and all((head.steps > 0).all() for head in model.heads.values()),
        "window": type(model.window) is int and MIN_WINDOW <= model.window <= MAX_WINDOW,
        "context": type(model.context) is int and MIN_WINDOW <= model.context <= MAX_CONTEXT,
        "embedding": 0 < model.embedding.dimension <= MAX_DIMENSION and not model.embedding.values[NO_KMER].any(),
        "10-mers": ((long_kmers >= 0) & (long_kmers < 4**LONG_K)).all(),
        "motifs": model.motifs.offsets[0] == 0 and ((widths > 0) & (widths <= MAX_MOTIF_WIDTH)).all(),
    }
    if wrong := [name for name, holds in conditions.items() if not holds]:
        raise ValueError(f"bad {wrong[0]}")
