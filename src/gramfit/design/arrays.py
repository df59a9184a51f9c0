"""The design of a fit to arrays: the columns as they are."""

from collections.abc import Sequence
from typing import NamedTuple

from gramfit.core.documents import Json, entries, items, require, typed
from gramfit.design.base import Term


class ArrayDesign(NamedTuple):
    width: int
    intercept: bool
    labels: tuple[str, ...] | None
    response: str = "y"
    zoned: tuple[bool | None, ...] = ()  # by predictor, None unless times; () if none is
    selection: str = ""
    among: int | None = None  # after `select`, the width of the X that was fitted,
    chosen: tuple[int, ...] = ()  # and the predictors' places in it

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j + 1}" for j in self.chosen or range(self.width))

    def with_columns(self, columns: Sequence[int]) -> "ArrayDesign":
        """Only these predictors, under the names that they have."""
        places = self.chosen or range(self.width)
        return self._replace(
            width=len(columns),
            labels=tuple(self.labels[j] for j in columns) if self.labels and columns else None,
            zoned=tuple(self.zoned[j] for j in columns if self.zoned),
            among=self.among or self.width,
            chosen=tuple(places[j] for j in columns),
        )

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(Term(name, (j,), frozenset([name])) for j, name in enumerate(self.names))

    @property
    def text(self) -> str:
        names = self.names if self.width <= 6 else (*self.names[:2], "...", self.names[-1])
        return f"{self.response} ~ {' + '.join(names if self.intercept else ('0', *names)) or 1}"

    @property
    def absorbed(self) -> tuple[tuple[str, ...], ...]:
        return ()

    @property
    def endogenous(self) -> int:
        return 0

    @property
    def instruments(self) -> tuple[str, ...]:
        return ()

    @property
    def weights(self) -> None:
        return None

    @property
    def where(self) -> None:
        return None

    @property
    def notes(self) -> tuple[str, ...]:
        return ()

    def to_json(self) -> Json:
        return self._asdict()

    @classmethod
    def from_json(cls, data: Json) -> "ArrayDesign":
        design = cls(
            **entries(data, width=int, intercept=bool, response=str),
            labels=None if data["labels"] is None else items(data["labels"], str),
            zoned=items(data["zoned"], bool, None),
            selection=typed(data.get("selection", ""), str),
            among=typed(data.get("among"), int, None),
            chosen=items(data.get("chosen", []), int),
        )
        places = sorted({j for j in design.chosen if 0 <= j < (design.among or 0)})
        expected = 0 if design.among is None else design.width
        require(tuple(places) == design.chosen and len(places) == expected, "choice of columns")
        require(design.width >= 0 and len(design.labels or ()) in (0, design.width), "width")
        require(len(design.zoned) in (0, design.width), "list of zones")
        return design
