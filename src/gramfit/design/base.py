"""What the layers above need of a design, whether it comes from arrays or from a formula."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

INTERCEPT = "(Intercept)"


class Term(NamedTuple):
    """Columns that are tested together, such as those of one factor."""

    label: str
    columns: tuple[int, ...]  # positions in `Design.names`
    variables: frozenset[str]


class Design(Protocol):
    """The columns of a model, by their role. It is immutable, and pickles."""

    @property
    def text(self) -> str:
        """The formula, to be shown."""

    @property
    def response(self) -> str: ...

    @property
    def intercept(self) -> bool: ...

    @property
    def names(self) -> Sequence[str]:
        """The predictors, without the intercept."""

    @property
    def width(self) -> int:
        """How many they are."""

    @property
    def terms(self) -> Sequence[Term]: ...

    @property
    def absorbed(self) -> Sequence[tuple[str, ...]]:
        """The factors whose effects are absorbed, each as the columns that it combines."""

    @property
    def endogenous(self) -> int:
        """How many of the last of `names` are instrumented."""

    @property
    def instruments(self) -> Sequence[str]:
        """The excluded instruments. Rows to fit have these columns after the predictors."""

    @property
    def weights(self) -> str | None:
        """The column that holds the weights, if they have a name."""

    @property
    def where(self) -> str | None:
        """The condition that rows must meet."""

    @property
    def selection(self) -> str:
        """How `select` came to these terms, as sentences. Empty if it didn't choose them."""

    @property
    def notes(self) -> Sequence[str]:
        """Sentences for the summary."""
