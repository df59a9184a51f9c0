"""The prediction along one column, with the others held as for marginal means."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramfit.core.times import wall_clock
from gramfit.inference.effects import means
from gramfit.inference.effects.columns import levels_of

_POINTS = 100


class Curve(NamedTuple):
    label: str  # such as "district = north"; empty without `by`
    fit: np.ndarray  # one for each of `Effect.x`; NaN where it isn't estimable
    low: np.ndarray  # the confidence band; NaN without standard errors
    high: np.ndarray


class Effect(NamedTuple):
    column: str
    response: str
    x: np.ndarray | list[str]  # floats or datetime64; for a factor, its levels
    curves: list[Curve]
    level: float


def effect(question: means.Question, column: str, by: Sequence[str], at: object) -> Effect:
    """A column of numbers in `by` takes its least value, its mean and its greatest."""
    design = question.design
    seen, chosen = means.surveyed(question, at)

    def has_range(name: str) -> bool:
        is_measured = design.kinds.get(name) in ("number", "date") and not levels_of(design, name)
        return name in seen and is_measured and len(seen[name].values) > 2

    for name in filter(has_range, {column, *by} - chosen.keys()):
        least, most = seen[name].least, seen[name].most
        along = np.linspace(least, most, _POINTS).tolist()
        chosen[name] = along if name == column else [least, seen[name].mean, most]
    if has_range(column):
        chosen[column] = sorted(chosen[column])
    keys, table = means.means_at(question, [column, *by], seen, chosen)
    values = keys[0][1].unique(maintain_order=True)
    count = len(values)
    x: np.ndarray | list[str] = [means.value_label(value) for value in values]
    if has_range(column):
        is_date = design.kinds[column] == "date"
        x = (wall_clock(values) if is_date else values.cast(float)).to_numpy()
    labels = means.row_labels([(name, key[::count]) for name, key in keys[1:]], digits=6) or [""]
    fit, low, high = (table[c].reshape(-1, count) for c in ("estimate", "conf_low", "conf_high"))
    curves = list(map(Curve, labels, fit, low, high))
    return Effect(keys[0][0], design.response, x, curves, question.level)
