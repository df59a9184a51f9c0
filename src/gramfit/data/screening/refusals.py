"""The errors for codes and totals, each raised once a second look at the file confirms it."""

import json
from collections.abc import Mapping, Sequence

from gramfit.core.errors import GramfitError
from gramfit.core.tables import fold
from gramfit.data.columns import as_term
from gramfit.data.options import hint
from gramfit.data.screening.codes import ValueRange, code_text, far_codes
from gramfit.data.screening.digest import HEAD, Digest
from gramfit.data.screening.labels import (
    AVERAGE,
    TOTAL,
    Rows,
    is_own_group,
    label_bits,
    telling_column,
)
from gramfit.data.screening.rereading import Rereader, Row, Sample
from gramfit.data.screening.summary import FileSummary
from gramfit.data.screening.sums import Totals, find_totals

_SUSPICIOUS = 2.0  # bits in the fit's own columns, to read the file again
_SUSPICIOUS_IF_LONG = 8.0  # where that costs more, and a total has more digits
_CERTAIN = 11.0  # bits in all the columns and the labels, to refuse it
_FOOTNOTES = 20  # the last row of values is looked for among so many
_SHOWN = 5


def refuse_codes(rereader: Rereader, extents: Mapping[str, ValueRange]) -> None:
    for name, extent in extents.items():
        for code in far_codes(extent):
            is_measured = name in rereader.inputs.measured_columns
            place = rereader.first_fitted(name, code) if is_measured else None
            if place:
                word = code_text(code)
                raise GramfitError(
                    f"Column {name!r} has {word} in {place}, far from its other values "
                    f"({extent.low:g} to {extent.high:g}), so it looks like a code for a missing "
                    f"value. If it is one, pass na_values=[{word}, 'NA'] (--na-values {word} "
                    f"--na-values NA). If it is a real value, pass {hint('codes', 'keep')}."
                )


def refuse_totals(rereader: Rereader, summary: FileSummary) -> None:
    if summary.digest is not None:
        _refuse_sums(rereader, summary.digest)
    if TOTAL.fullmatch(summary.last_label) or AVERAGE.fullmatch(summary.last_label):
        _refuse_label(rereader, summary.last_label)


def _refuse_sums(rereader: Rereader, digest: Digest) -> None:
    own = _finds(digest)
    if not own:
        return
    # The other columns may confirm a find or weaken it, but the fit's own must show a total.
    suspects = {row for find in own for row in find.rows}
    in_all_columns = _finds(rereader.whole_digest() or digest)
    finds = [find for find in in_all_columns if suspects.intersection(find.rows)]
    finds += [find for find in own if find.bits >= 2 * _CERTAIN]
    if not finds:
        return
    sample = rereader.sample([row for find in finds for row in find.rows])
    for bits, positions in sorted(finds, reverse=True):
        totals = [sample.rows[at] for at in positions]
        others = _others(sample, positions)
        fitted = _among_others(rereader, totals, sample.names, others)
        if fitted and bits + label_bits([row.cells for row in totals], others) >= _CERTAIN:
            verb = "is the sum" if len(fitted) == 1 else "are sums"
            fault = f"{_named(rereader, fitted)} {verb} of other rows"
            raise _error(fault, fitted, sample.names, others)


def _finds(digest: Digest) -> list[Totals]:
    least = _SUSPICIOUS if len(digest.counts) <= HEAD else _SUSPICIOUS_IF_LONG
    return [find for find in find_totals(digest) if find.bits >= least]


def _refuse_label(rereader: Rereader, label: str) -> None:
    """A last row may sum up the others in ways that its numbers don't show, as a mean does."""
    sample = rereader.sample([], tail=_FOOTNOTES)
    having = [at for at, row in sample.rows.items() if label in row.cells]
    if len(having) != 1:
        return
    row, others = sample.rows[having[0]], _others(sample, having)
    if not _among_others(rereader, [row], sample.names, others):
        return
    column = fold(sample.names[row.cells.index(label)])
    if TOTAL.fullmatch(label) or column not in map(fold, rereader.inputs.fit_columns):
        fault = f"The last row of values, {rereader.places([row])[0]}, starts with {label!r}"
        raise _error(fault, [row], sample.names, others)


def _among_others(
    rereader: Rereader, totals: Sequence[Row], names: Sequence[str], others: Rows
) -> list[Row]:
    """The totals that are fitted together with other rows, and not in a group of their own."""
    groups = set(map(fold, rereader.groups))
    labels = {
        at: {cells[at] for cells in others} for at, name in enumerate(names) if fold(name) in groups
    }
    if any(is_own_group([row.cells[at] for row in totals], usual) for at, usual in labels.items()):
        return []
    return [row for row in totals if row.fitted]


def _others(sample: Sample, positions: Sequence[int]) -> list[tuple[str, ...]]:
    return [sample.rows[at].cells for at in sorted(sample.rows.keys() - positions)]


def _named(rereader: Rereader, rows: Sequence[Row]) -> str:
    """As in 'Line 6 and line 11 of a.csv'."""
    whole = [place.partition(" of ") for place in rereader.places(rows[:_SHOWN])]
    places, file = [place[0] for place in whole], whole[0][2]
    if len(rows) > _SHOWN:
        places.append("more")
    listed = " and ".join(filter(None, [", ".join(places[:-1]), places[-1]]))
    return f"{listed.capitalize()} of {file}"


def _error(fault: str, rows: Sequence[Row], names: Sequence[str], others: Rows) -> GramfitError:
    them = "it" if len(rows) == 1 else "them"
    at, where = telling_column([row.cells for row in rows], others), "where= (--where)"
    if at is not None and len(labels := dict.fromkeys(row.cells[at] for row in rows)) <= _SHOWN:
        name = as_term(names[at] or f"(column {at + 1})")
        tests = (f"{name} != {json.dumps(label, ensure_ascii=False)}" for label in labels)
        where = hint("where", " & ".join(tests))
    return GramfitError(
        f"{fault}. A total would count as one more observation. Delete {them}, or leave {them} "
        f"out with {where}, or at the end of a file with lines= (--lines). "
        f"To fit {them} as data, pass {hint('totals', 'keep')}."
    )
