"""The container that every model shares: safetensors, with JSON metadata under the key `bindkit`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from bindkit.errors import BindkitError, input_error
from bindkit.io.files import FilePath, atomic_path

MAX_MODEL_BYTES = 2 << 30

Tensors = dict[str, np.ndarray]


def _checksum(tensors: Tensors, metadata: dict[str, Any]) -> int:
    from isal.isal_zlib import crc32

    checksum = crc32(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = crc32(tensors[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum


def write_model(path: FilePath, kind: str, version: int, tensors: Tensors, metadata: dict[str, Any]) -> None:
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    metadata = json.loads(json.dumps({"kind": kind, "format_version": version, **metadata}))
    header = json.dumps({**metadata, "crc32": _checksum(tensors, metadata)})
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {"bindkit": header}))


@contextmanager
def read_model(path: FilePath, kind: str, newest_version: int) -> Iterator[tuple[Tensors, dict[str, Any]]]:
    """A model's tensors and metadata. Whatever goes wrong in the block is reported as a damaged file."""
    if not Path(path).is_file():
        raise input_error(path, "there is no such model file")
    if Path(path).stat().st_size > MAX_MODEL_BYTES:
        raise input_error(path, f"a model file may be at most {MAX_MODEL_BYTES >> 30} GiB")
    try:
        with safe_open(path, "numpy") as stored:
            metadata = json.loads(stored.metadata()["bindkit"])
            if metadata["kind"] != kind:
                raise input_error(path, f"this is a {metadata['kind']} model, but a {kind} model is needed")
            if metadata["format_version"] > newest_version:
                found = f"format {metadata['format_version']}, and this bindkit reads up to {newest_version}"
                raise input_error(path, f"the model is newer: it has {found}; upgrade bindkit")
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if metadata.pop("crc32") != _checksum(tensors, metadata):
            raise ValueError("its checksum is wrong")
        yield tensors, metadata
    except BindkitError:
        raise
    except (SafetensorError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise input_error(path, f"this is not a bindkit model, or it is damaged ({error}); get it again") from error
