"""What can be chosen when a BindSpace is trained."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from bindkit.errors import BindkitError, input_error, match_name

Loss = Literal["softmax", "hinge"]
Similarity = Literal["dot", "cosine"]
Pooling = Literal["best", "whole"]


@dataclass(frozen=True)
class Settings:
    """docs/training.md describes each. Where 0 is the default, it means "as suits the data"."""

    loss: Loss = "softmax"
    similarity: Similarity = "dot"
    dimension: int = 128
    negatives: int = 0
    margin: float = 0.05
    dropout: float = 0.0
    learning_rate: float = 0.02
    label_rate: float = 0.1
    label_spread: float = 0.1
    max_norm: float = 0.0
    family_labels: bool = False
    pooling: Pooling = "best"
    window: int = 20
    epochs: int = 0
    patience: int = 2
    batch_size: int = 0
    ten_mers: int = 0
    second_stage: bool = True
    second_stage_epochs: int = 0
    plus: bool = False
    keep_tokens: bool = False
    null_windows: int = 50_000_000
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), type(field.default)
            if choices := get_args(field.type):
                wanted, is_valid = " or ".join(choices), value in choices
            elif kind is bool:
                wanted, is_valid = "true or false", isinstance(value, bool)
            else:
                low, high = _RANGES.get(field.name, (0, 2**40))
                wanted = f"a {'whole ' * (kind is int)}number from {low} to {high}"
                is_valid = isinstance(value, int | kind) and low <= value <= high
            if not is_valid:
                raise BindkitError(f"{field.name} must be {wanted}, not {value!r}")


_RANGES = {
    "dimension": (2, 1024),
    "window": (10, 64),
    "negatives": (0, 50),
    "dropout": (0, 0.9),
    "learning_rate": (1e-6, 10),
    "label_rate": (1e-6, 10),
    "label_spread": (1e-6, 10),
    "ten_mers": (0, 2000),
    "null_windows": (100_000, 10**10),
}

RECIPES = {
    "default": Settings(),
    "paper": Settings(
        loss="hinge",
        dimension=300,
        negatives=15,
        learning_rate=0.2,
        label_rate=0.2,
        label_spread=0.001,
        max_norm=1.0,
        family_labels=True,
        pooling="whole",
        epochs=50,
        patience=0,
        second_stage=False,
    ),
}


def choose_settings(recipe: str = "default", **changes: Any) -> Settings:
    """A recipe with changes. A change of None is no change."""
    names = [field.name for field in fields(Settings)]
    changes = {
        match_name(name, names, "setting"): value for name, value in changes.items() if value is not None
    }
    return replace(RECIPES[match_name(recipe, RECIPES, "recipe")], **changes)


def read_settings(path: str) -> dict[str, Any]:
    """A JSON object of settings, such as `tune` writes."""
    try:
        with open(path, encoding="utf-8-sig") as stream:  # noqa: PTH123
            return dict(json.load(stream).items())
    except (ValueError, AttributeError) as error:
        raise input_error(path, f"settings must be one JSON object ({error})") from None
