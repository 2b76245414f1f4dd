"""Metrics, and how methods compare over many TFs."""

import numpy as np
import pandas as pd
from scipy import stats

_RESAMPLES = 2000


def auroc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """Ties count as half. NaN unless both classes occur."""
    positives, negatives = int(is_positive.sum()), int((is_positive == 0).sum())
    if not positives or not negatives:
        return np.nan
    return float((stats.rankdata(scores)[is_positive > 0].mean() - (positives + 1) / 2) / negatives)


def aupr(is_positive: np.ndarray, scores: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score

    return float(average_precision_score(is_positive, scores)) if is_positive.any() else np.nan


def calibration_error(confidence: np.ndarray, is_right: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean gap between confidence and accuracy over ten equal-width bins."""
    weights = np.ones(len(confidence)) if weights is None else weights
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), weights * (confidence - is_right))
    return float(np.abs(gaps).sum() / weights.sum())


def interval(values: np.ndarray) -> tuple[float, float]:
    """A 95% bootstrap interval of the mean. One value has none."""
    if len(values) < 2:
        return np.nan, np.nan
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    return float(np.quantile(means, 0.025)), float(np.quantile(means, 0.975))


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """From `task metric item method value`: each method's mean, and how far the first method leads it.

    Only items that have a value for all of a task's methods count. `p_value` is a two-sided Wilcoxon
    signed-rank test of that lead.
    """
    rows = []
    for (task, metric), own in results.dropna(subset="value").groupby(["task", "metric"], sort=False):
        wide = own.pivot_table("value", "item", "method", sort=False).dropna()
        for method in wide if len(wide) else ():
            values, leads = wide[method].to_numpy(), (wide.iloc[:, 0] - wide[method]).to_numpy()
            row = {"task": task, "metric": metric, "method": method, "n": len(wide), "mean": values.mean()}
            row |= dict(zip(("low", "high"), interval(values), strict=True))
            if method != wide.columns[0]:
                row |= dict(zip(("lead", "lead_low", "lead_high"), (leads.mean(), *interval(leads)), strict=True))
                row["p_value"] = stats.wilcoxon(leads).pvalue if leads.any() and len(leads) > 1 else np.nan
            rows.append(row)
    columns = ["task", "metric", "method", "n", "mean", "low", "high", "lead", "lead_low", "lead_high", "p_value"]
    return pd.DataFrame(rows, columns=columns)
