"""What can be chosen when a BindSpace is trained."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bindkit.errors import BindkitError
from bindkit.recipes import check_fields, choose
from bindkit.space.embedding import MAX_DIMENSION
from bindkit.space.kernel import MAX_WINDOW, MIN_WINDOW

Loss = Literal["softmax", "hinge"]
Similarity = Literal["dot", "cosine"]
Pooling = Literal["best", "whole"]


@dataclass(frozen=True)
class Settings:
    """docs/training.md describes each. For a size, 0 means "as suits the data"."""

    loss: Loss = "softmax"
    similarity: Similarity = "dot"
    dimension: int = field(default=128, metadata={"range": (2, MAX_DIMENSION)})
    negatives: int = field(default=0, metadata={"range": (0, 50)})
    margin: float = 0.05
    dropout: float = field(default=0.0, metadata={"range": (0, 0.9)})
    learning_rate: float = field(default=0.02, metadata={"range": (1e-6, 10)})
    label_rate: float = field(default=0.1, metadata={"range": (1e-6, 10)})
    label_spread: float = field(default=0.1, metadata={"range": (1e-6, 10)})
    max_norm: float = 0.0
    family_labels: bool = False
    pooling: Pooling = "best"
    window: int = field(default=20, metadata={"range": (0, MAX_WINDOW)})
    epochs: int = 0
    patience: int = 2
    batch_size: int = 0
    ten_mers: int = field(default=0, metadata={"range": (0, 2000)})
    motif_prior: float = 2.0
    second_stage: bool = True
    second_stage_epochs: int = 0
    plus: bool = False
    keep_tokens: bool = False
    null_windows: int = field(default=50_000_000, metadata={"range": (100_000, 10**10)})
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self)
        if 0 < self.window < MIN_WINDOW:
            raise BindkitError(f"window must be from {MIN_WINDOW} to {MAX_WINDOW}, or 0 for the probes' length")


RECIPES = {
    "default": Settings(),
    "paper": Settings(
        loss="hinge",
        dimension=300,
        negatives=15,
        learning_rate=0.2,
        # StarSpace steps a label thousands of times per minibatch of ours; one step of 0.2 would overshoot.
        label_rate=0.002,
        label_spread=0.001,
        max_norm=1.0,
        family_labels=True,
        pooling="whole",
        window=0,
        epochs=50,
        patience=0,
        motif_prior=0.0,
        second_stage=False,
    ),
}


def choose_settings(recipe: str = "default", **changes: Any) -> Settings:
    return choose(RECIPES, recipe, changes)
