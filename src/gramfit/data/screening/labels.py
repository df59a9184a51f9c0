"""What a row's words say about whether it is a total."""

import re
from collections.abc import Container, Sequence

Rows = Sequence[Sequence[str]]

TOTAL = re.compile(r"((grand |sub[- ]?)?totals?|sum):?", re.IGNORECASE)
AVERAGE = re.compile(r"(average|mean|median):?", re.IGNORECASE)
_WORD = re.compile(
    r"\b((sub|grand)?tota(l|ls|le|les|ux|al|lt)|sum|summe|somme|suma|soma|summa|all|overall"
    r"|(ins)?gesamt\w*|zwischensumme|ergebnis|razem|celkem|toplam|итого|всего)\b|[合总總小][计計]|합계",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"^\W*[0-9][^a-zA-Z]*$")
_NAMED = 10.0  # bits for a word such as Total
_ODD = 3.0  # bits for a blank among values, a word among numbers, or a lone label among repeats


def label_bits(rows: Rows, others: Rows) -> float:
    """The evidence in the cells of some rows, beside a sample of the other rows."""
    columns = zip(zip(*rows, strict=True), zip(*others, strict=True), strict=False)
    return max((_bits(labels, usual) for labels, usual in columns), default=0.0)


def _bits(labels: Sequence[str], usual: Sequence[str]) -> float:
    if _most(labels, _WORD) and not _most(usual, _WORD):
        return _NAMED
    if not set(labels).isdisjoint(usual):
        return 0.0
    if _most(usual, _NUMBER):
        return _ODD * (not _most(labels, _NUMBER))
    return _ODD * (not any(labels) or 2 * len(set(usual)) <= len(usual))


def _most(cells: Sequence[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(bool(pattern.search(cell)) for cell in cells) > len(cells)


def telling_column(rows: Rows, others: Rows) -> int | None:
    """The first column of text whose labels set these rows apart from the others."""
    columns = zip(zip(*rows, strict=True), zip(*others, strict=True), strict=False)
    for at, (labels, usual) in enumerate(columns):
        if all(labels) and set(labels).isdisjoint(usual) and not _most(usual, _NUMBER):
            return at
    return None


def is_own_group(keys: Sequence[str], usual: Container[str]) -> bool:
    """Whether totals have a key to themselves. Absence from the sample `usual` isn't enough."""
    shared = len(keys) > 1 and len(set(keys)) == 1
    return (shared or _most(keys, _WORD)) and not any(key in usual for key in keys)
