"""What can be chosen when a HAMPLE is trained."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bindkit.dna.shape import SHAPES
from bindkit.errors import BindkitError, match_name
from bindkit.recipes import check_fields, choose

INPUTS = ("kmer", "shape", "marks", "bindspace")


@dataclass(frozen=True)
class Settings:
    """docs/celltype.md describes each. No `marks` means all the sheet's; a `kernel` of 0, the TF's motif length."""

    inputs: tuple[str, ...] = INPUTS
    shapes: tuple[str, ...] = SHAPES
    marks: tuple[str, ...] = ()
    kmer_order: int = field(default=1, metadata={"range": (1, 4)})
    channels: int = field(default=16, metadata={"range": (4, 512)})
    kernel: int = field(default=11, metadata={"range": (0, 41)})
    hidden: int = field(default=64, metadata={"range": (2, 1024)})
    sharing: Literal["cgc", "hard", "asymmetric", "mmoe"] = "cgc"
    attention: Literal["adaptive", "se", "eca", "cbam", "ham", "none"] = "adaptive"
    task: Literal["per-cell", "one-hot"] = "per-cell"
    summaries: bool = True
    new_cells: bool = True
    both_strands: bool = True
    together: bool = True
    trees: bool = True
    refit: bool = True
    members: int = field(default=2, metadata={"range": (1, 50)})
    epochs: int = field(default=6, metadata={"range": (1, 10_000)})
    patience: int = 3
    batch_size: int = field(default=128, metadata={"range": (1, 65_536)})
    learning_rate: float = field(default=0.01, metadata={"range": (1e-6, 1)})
    weight_decay: float = 0.7
    dropout: float = field(default=0.2, metadata={"range": (0, 0.9)})
    annealed: bool = True
    split_by: Literal["block", "chromosome"] = "block"
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self)
        for name, known in {"inputs": INPUTS, "shapes": SHAPES}.items():
            wanted = {match_name(own, known, name.removesuffix("s")) for own in getattr(self, name)}
            object.__setattr__(self, name, tuple(own for own in known if own in wanted))
        if not set(self.inputs) & {"kmer", "shape", "marks"} or not self.shapes:
            raise BindkitError("the inputs must include kmer, shape or marks, and at least one shape must be left")


RECIPES = {
    "default": Settings(),
    "paper": Settings(
        inputs=INPUTS[:3],
        kmer_order=3,
        channels=64,
        kernel=0,
        summaries=False,
        new_cells=False,
        both_strands=False,
        together=False,
        trees=False,
        refit=False,
        batch_size=64,
        members=1,
        epochs=15,
        learning_rate=0.001,
        weight_decay=0.0,
        annealed=False,
    ),
}


def choose_settings(recipe: str = "default", **changes: Any) -> Settings:
    return choose(RECIPES, recipe, changes)
