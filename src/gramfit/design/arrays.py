"""The design of a fit to arrays: the columns as they are."""

from typing import NamedTuple

from gramfit.core.documents import Json, entries, items, require
from gramfit.core.rows import MAX_COLUMNS
from gramfit.design.base import Term


class ArrayDesign(NamedTuple):
    width: int
    intercept: bool
    labels: tuple[str, ...] | None
    response: str = "y"
    zoned: tuple[bool | None, ...] = ()  # by predictor, None unless times; () if none is

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j + 1}" for j in range(self.width))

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
        )
        require(0 <= design.width <= MAX_COLUMNS and len(design.names) == design.width, "width")
        require(len(design.zoned) in (0, design.width), "list of zones")
        return design
