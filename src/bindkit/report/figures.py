"""One look for every figure. No global matplotlib state is left changed."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.image import AxesImage
from matplotlib.text import Text
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from bindkit.errors import BindkitError
from bindkit.io.files import FilePath, atomic_path, extension

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#888888"
_BASE_COLOURS = ["#009e73", BLUE, "#e69f00", ORANGE]
_STYLE: Any = {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Inches. The axes are as `Figure.subplots` returns them."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), dpi=110, layout="constrained")
        return figure, figure.subplots(rows, columns, **options)


def save_figure(figure: Figure, path: FilePath) -> None:
    if extension(path) not in ("png", "svg", "pdf"):
        raise BindkitError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    for text in figure.findobj(Text):
        text.set_parse_math("mathdefault" in text.get_text())  # Users' dollar signs are not TeX.
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=extension(path))


def draw_letters(axes: Axes, heights: np.ndarray, first: int = 0) -> None:
    """Stacks of A, C, G and T from `heights` (positions, 4). Negative heights hang below the axis."""
    font = FontProperties(family="DejaVu Sans", weight="bold")
    glyphs = [TextPath((0, 0), letter, 1, font) for letter in "ACGT"]
    boxes = [glyph.get_extents() for glyph in glyphs]
    paths, colours = [], []
    for position, column in enumerate(heights, first):
        floor = column[column < 0].sum()
        for base in np.argsort(column):
            box, height = boxes[base], abs(column[base])
            if height > 1e-3 * np.abs(heights).max():
                fitted = Affine2D().translate(-box.x0, -box.y0).scale(0.92 / box.width, height / box.height)
                paths.append(glyphs[base].transformed(fitted.translate(position - 0.46, floor)))
                colours.append(_BASE_COLOURS[base])
            floor += height
    axes.add_collection(PathCollection(paths, facecolors=colours, linewidths=0), autolim=False)
    low, high = heights.clip(max=0).sum(axis=1).min(), heights.clip(0).sum(axis=1).max()
    axes.set(xlim=(first - 0.5, first + len(heights) - 0.5), ylim=(low, max(high, low + 1e-9)))


def draw_heatmap(axes: Axes, table: pd.DataFrame, low: float, high: float, digits: int | None = None) -> AxesImage:
    image = axes.imshow(table.to_numpy(float), "Blues", vmin=low, vmax=high, aspect="auto")
    axes.set_xticks(range(table.shape[1]), table.columns, rotation=90, fontsize=7)
    axes.set_yticks(range(len(table)), table.index, fontsize=7)
    for (row, column), value in np.ndenumerate(table.to_numpy(float)) if digits else ():
        colour = "white" if value > (low + high) / 2 else "black"
        axes.text(column, row, f"{value:.{digits}f}", ha="center", va="center", fontsize=7, color=colour)
    return image
