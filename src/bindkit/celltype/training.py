"""Training an ensemble of networks, in a way that a kill loses at most one epoch of."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from bindkit.celltype.features import Features
from bindkit.celltype.network import Inputs, Network, Sizes
from bindkit.errors import BindkitError
from bindkit.io.modelfile import Tensors, read_model, write_model
from bindkit.parallel import ordered_map, slices
from bindkit.progress import track

log = logging.getLogger(__name__)

_PREDICTION_BATCH = 512
_OTHER_TFS_WEIGHT = 1.0  # All of them together, against the TF's own loss.
_MIN_STEPS_PER_EPOCH = 16


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, RuntimeError) as error:
        raise BindkitError(f"the device {name!r} cannot be used; try auto or cpu") from error


@dataclass(frozen=True)
class Examples:
    """`labels` is (examples, cells, outputs), -1 where unknown. `shown` is for the one-hot task."""

    rows: np.ndarray
    labels: np.ndarray
    shown: np.ndarray | None = None

    def take(self, part: np.ndarray | slice) -> "Examples":
        return Examples(self.rows[part], self.labels[part], None if self.shown is None else self.shown[part])

    def one_hot(self) -> "Examples":
        """The paper's task: an example per site and cell that binds it, with that cell's marks alone."""
        sites, cells = np.nonzero(self.labels[..., 0] == 1)
        return Examples(self.rows[sites], np.eye(self.labels.shape[1], dtype=np.int8)[cells, :, None], cells)


def _batches(make: Callable[[Any], Inputs], tasks: list, device: torch.device) -> Iterator[Inputs]:
    """On a GPU, threads keep batches ready; on a CPU they would only take cores from the network."""
    return (own.to(device) for own in ordered_map(make, tasks, 1 if device.type == "cpu" else None))


@torch.inference_mode()
def predict_logits(networks: list[Network], features: Features, examples: Examples, head: str) -> np.ndarray:
    """The ensemble's mean, over both strands if the settings say so: (examples, cells, outputs)."""
    strands, device = (False, True)[: 1 + features.settings.both_strands], networks[0].cells.gate.device
    tasks = [(examples.take(part), flip) for part in slices(len(examples.rows), _PREDICTION_BATCH) for flip in strands]
    logits = [
        torch.stack([own.eval()(inputs, [getattr(own, head)])[0] for own in networks]).mean(0).cpu().numpy()
        for inputs in _batches(lambda task: features.batch(task[0].rows, task[1], shown=task[0].shown), tasks, device)
    ]
    return np.mean([np.vstack(logits[strand :: len(strands)]) for strand in range(len(strands))], axis=0)


def joint_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Equation 13: the sum over cells of the mean cross-entropy. Unknown labels add nothing."""
    others = labels.shape[2] - 1
    weights = (labels >= 0) * logits.new_tensor([1.0] + [_OTHER_TFS_WEIGHT / max(others, 1)] * others)
    losses = functional.binary_cross_entropy_with_logits(logits, labels.float().expand_as(logits), reduction="none")
    return (losses * weights).sum() / len(labels)


def weights_of(network: Network) -> Tensors:
    return {name: value.detach().cpu().numpy().copy() for name, value in network.state_dict().items()}


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": value for name, value in tensors.items()}


def under(prefix: str, tensors: Tensors) -> dict[str, torch.Tensor]:
    return {
        name[len(prefix) + 1 :]: torch.tensor(value) for name, value in tensors.items() if name.startswith(f"{prefix}.")
    }


def fingerprint(facts: object, *arrays: np.ndarray) -> str:
    """Tells whether saved work is of the same settings and data."""
    digest = hashlib.sha256(repr(facts).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:20]


@dataclass
class Checkpoint:
    """Each member's best weights and validation losses, and the state of the one in training."""

    path: Path | None
    fingerprint: str
    tensors: Tensors = field(default_factory=dict)
    losses: list[list[float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.path and self.path.exists():
            with read_model(self.path, "checkpoint", 1) as (tensors, metadata):
                if metadata["fingerprint"] == self.fingerprint:
                    self.tensors, self.losses = tensors, metadata["losses"]
            log.info(
                "resuming from %s" if self.losses else "%s is of other data or settings; starting afresh", self.path
            )

    def save(self, member: int, network: Network, optimiser: torch.optim.Optimizer) -> None:
        self.tensors |= prefixed("latest", weights_of(network))
        if np.argmin(self.losses[member]) == len(self.losses[member]) - 1:
            self.tensors |= prefixed(f"best.{member}", weights_of(network))
        for index, state in optimiser.state_dict()["state"].items():
            self.tensors |= prefixed(
                f"optimiser.{index}", {name: own.cpu().numpy().copy() for name, own in state.items()}
            )
        if self.path:
            write_model(
                self.path, "checkpoint", 1, self.tensors, {"fingerprint": self.fingerprint, "losses": self.losses}
            )

    def restore(self, network: Network, optimiser: torch.optim.Optimizer) -> None:
        network.load_state_dict(under("latest", self.tensors))
        states = {index: under(f"optimiser.{index}", self.tensors) for index, _ in enumerate(network.parameters())}
        optimiser.load_state_dict(
            optimiser.state_dict() | {"state": {index: own for index, own in states.items() if own}}
        )


def _epoch(
    network: Network,
    optimiser: torch.optim.Optimizer,
    features: Features,
    examples: Examples,
    epoch: int,
    rng: np.random.Generator,
) -> None:
    settings, device = features.settings, network.cells.gate.device
    # A small set is gone through several times an epoch, or the default would hardly train on it.
    repeats = -(-_MIN_STEPS_PER_EPOCH * settings.batch_size // len(examples.rows)) if settings.annealed else 1
    order = np.concatenate([rng.permutation(len(examples.rows)) for _ in range(min(repeats, 4))])
    parts = [examples.take(order[part]) for part in slices(len(order), settings.batch_size)]
    heads = [network.cells, *([network.any_cell] if settings.new_cells else [])]

    def make(task: tuple[Examples, np.random.Generator]) -> Inputs:
        part, own = task
        return features.batch(part.rows, settings.both_strands and own.random() < 0.5, own, part.shown)

    network.train()
    batches = _batches(make, list(zip(parts, rng.spawn(len(parts)), strict=True)), device)
    for step, (part, inputs) in enumerate(zip(track(parts, f"Epoch {epoch + 1}"), batches, strict=True)):
        done = (epoch + (step + 0.5) / len(parts)) / settings.epochs
        rate = settings.learning_rate * (min(done / 0.1, (1 - done) / 0.9) if settings.annealed else 1)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        joint_loss(network(inputs, heads), torch.from_numpy(part.labels).to(device)).backward()
        optimiser.step()
        network.shrink(rate)


def train_members(
    features: Features,
    sizes: Sizes,
    trainings: list[Examples],
    validation: Examples,
    device: torch.device,
    checkpoint: Checkpoint,
) -> list[Network]:
    """A network for each of `trainings`. Every epoch draws its own seed, so a resumed run ends as an unbroken one."""
    settings, networks = features.settings, []
    for member, training in enumerate(trainings):
        torch.manual_seed(np.random.default_rng([settings.seed, member]).integers(2**62))
        network = Network(settings, sizes).to(device)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay, fused=True)
        if member == len(checkpoint.losses):
            checkpoint.losses.append([])
        elif member == len(checkpoint.losses) - 1:
            checkpoint.restore(network, optimiser)
        losses = checkpoint.losses[member]
        for epoch in range(len(losses), settings.epochs):
            if settings.patience and losses and epoch - 1 - np.argmin(losses) >= settings.patience:
                break
            rng = np.random.default_rng([settings.seed, member, epoch + 1])
            torch.manual_seed(rng.integers(2**62))
            _epoch(network, optimiser, features, training, epoch, rng)
            logits = torch.from_numpy(predict_logits([network], features, validation, "cells")[..., :1])
            losses.append(float(joint_loss(logits, torch.from_numpy(validation.labels[..., :1]))))
            log.info(
                "network %d/%d, epoch %d: validation loss %.4f", member + 1, settings.members, epoch + 1, losses[-1]
            )
            checkpoint.save(member, network, optimiser)
        network.load_state_dict(under(f"best.{member}", checkpoint.tensors))
        networks.append(network.eval())
    return networks
