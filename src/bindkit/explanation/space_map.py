"""The t-SNE map of probes, TF labels and family labels."""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from bindkit.dna.motif import sample_sites
from bindkit.dna.sequences import Sequences
from bindkit.report.figures import GREY, new_figure
from bindkit.space.kernel import Scorer
from bindkit.space.model import Model
from bindkit.space.probes import Probes

_POINTS, _MOST_PER_TF, _COMPONENTS = 3000, 50, 60
_COLOURS = [colour for index, colour in enumerate(matplotlib.colormaps["tab20"](range(20))) if index not in (14, 15)]


def _best_windows(
    model: Model, scorer: Scorer, labels: np.ndarray, probes: Probes | None, rng: np.random.Generator
) -> list[Sequences]:
    """For each TF, the sites in its best probes; without probes, sites simulated from its motif."""
    count, windows = int(np.clip(_POINTS // len(labels), 2, _MOST_PER_TF)), []
    for column, label in enumerate(labels):
        if probes is None:
            own = Sequences.from_matrix(sample_sites(model.motifs[label], 4 * count, model.window, rng))
        else:
            number = probes.tfs.index(model.tfs[label]) if model.tfs[label] in probes.tfs else -1
            own = probes.sequences.take(np.flatnonzero(probes.labels == number)[:2000])
        own = own.take(np.argsort(-scorer.best(own)[0][:, column], kind="stable")[:count])
        windows.append(scorer.best_windows(own, column))
    return windows


def space_map(model: Model, scorer: Scorer, labels: np.ndarray, probes: Probes | None, seed: int) -> pd.DataFrame:
    """`kind name family x y`. Points are compared by direction, since labels are far longer than probes."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import normalize

    factors, windows = (
        [model.factors[label] for label in labels],
        _best_windows(model, scorer, labels, probes, np.random.default_rng(seed)),
    )
    families = sorted({factor.family for factor in factors} & set(model.family_names))
    rows = [
        ("probe", factor.name, factor.family)
        for factor, own in zip(factors, windows, strict=True)
        for _ in range(len(own))
    ]
    rows += [("tf", factor.name, factor.family) for factor in factors] + [("family", name, name) for name in families]
    vectors = [
        model.embedding.embed(Sequences.concatenate(windows), model.window),
        model.embedding.real(model.heads["label"].vectors.take(labels)),
        model.embedding.real(model.family_vectors)[[model.family_names.index(name) for name in families]],
    ]
    points = normalize(np.vstack(vectors))
    if len(points) > 3:
        points = normalize(PCA(min(_COMPONENTS, *points.shape), random_state=seed).fit_transform(points))
        points = TSNE(perplexity=min(30, len(points) / 4), max_iter=500, random_state=seed).fit_transform(points)
    return pd.DataFrame(rows, columns=["kind", "name", "family"]).assign(x=points[:, 0], y=points[:, 1])


def map_figure(points: pd.DataFrame) -> Figure:
    tfs = points[points["kind"] == "tf"]
    largest = tfs["family"][tfs["family"] != ""].value_counts().index[: len(_COLOURS)]
    figure, axes = new_figure(10, 7.5)
    for family, colour in [*zip(largest, _COLOURS, strict=False), ("other", GREY)]:
        own = points[points["family"] == family if family in largest else ~points["family"].isin(largest)]
        probes, labels = (own[own["kind"] == kind] for kind in ("probe", "tf"))
        axes.scatter(probes["x"], probes["y"], 7, color=colour, alpha=0.5, linewidths=0)
        if len(labels):
            axes.scatter(
                labels["x"], labels["y"], 18, color=colour, marker="s", edgecolors="black", linewidths=0.3, label=family
            )
    families = points[(points["kind"] == "family") & points["family"].isin(largest)]
    axes.scatter(families["x"], families["y"], 45, "black", marker="^", label="family label")
    halo, named = [withStroke(linewidth=2.5, foreground="white")], tfs if len(tfs) <= 25 else families
    places = named[["x", "y"]].to_numpy() / (np.ptp(points[["x", "y"]].to_numpy(), axis=0) + 1e-9)
    for index, row in enumerate(named.itertuples()):
        neighbours = (np.abs(places[:index] - places[index]) < (0.12, 0.02)).all(axis=1).sum()  # Their names step down.
        offset = (5, 4 - 11 * neighbours)
        axes.annotate(row.name, (row.x, row.y), offset, textcoords="offset points", fontsize=8, path_effects=halo)
    axes.set_axis_off()
    figure.legend(loc="outside right upper", frameon=False, fontsize=8)
    return figure
