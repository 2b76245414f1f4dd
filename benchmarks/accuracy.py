"""Runs every experiment that is not yet in the scratch folder, and writes docs/accuracy.md.

python benchmarks/accuracy.py

The prose is in accuracy.md.jinja. Every figure, and every verdict on a paper's claim, is computed here.
"""

from pathlib import Path

import pandas as pd
from experiments import result
from jinja2 import StrictUndefined, Template

from bindkit.evaluation.metrics import interval

HERE = Path(__file__).parent


def values(experiments: str, task: str, metric: str, method: str) -> pd.Series:
    """By item. Several experiments, as in `a+b`, are pooled."""
    table = pd.concat(map(result, experiments.split("+")))
    rows = table[(table["task"] == task) & (table["metric"] == metric) & (table["method"] == method)]
    if rows.empty:
        raise LookupError(f"{experiments} has no {task}, {metric}, {method}")
    return rows.set_index("item")["value"].dropna()


def shown(own: pd.Series, sign: str = "", digits: int = 3) -> str:
    """The mean, and its 95% interval if there are several items."""
    mean, low, high = (f"{value:{sign}.{digits}f}" for value in (own.mean(), *interval(own.to_numpy())))
    return mean if len(own) < 2 else f"{mean} ({low} to {high})"


def lead(ours: pd.Series, theirs: pd.Series) -> str:
    return shown((ours - theirs).dropna(), "+")


def claim(ours: pd.Series, rivals: dict[str, pd.Series]) -> str:
    """Does `ours` beat every rival? The figure is its lead over the strongest one."""
    leads = {name: (ours - theirs).dropna() for name, theirs in rivals.items()}
    bounds = [interval(own.to_numpy()) for own in leads.values()]
    verdict = "**fails**" if any(high < 0 for _, high in bounds) else "unclear"
    if all(low > 0 for low, _ in bounds):
        verdict = "**holds**"
    strongest = min(leads, key=lambda name: leads[name].mean())
    return f"{verdict}: {shown(leads[strongest], '+')} against {strongest}"


def beats(experiment: str, task: str, metric: str, method: str, rivals: tuple = (), of: str = "") -> str:
    """`method`, from the experiment `of` if that is given, against the `rivals` or else all the task's others."""
    methods = result(experiment).query("task == @task")["method"].unique()
    others = {name: values(experiment, task, metric, name) for name in rivals or methods if name != method}
    return claim(values(of or experiment, task, metric, method), others)


if __name__ == "__main__":
    template = Template((HERE / "accuracy.md.jinja").read_text(), undefined=StrictUndefined, trim_blocks=True)
    page = template.render(values=values, shown=shown, lead=lead, beats=beats)
    (HERE.parent / "docs" / "accuracy.md").write_text(page + "\n")
