"""Batches that are kept from one pass for the next, with what was worked out from them."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from gramfit.core.tables import Batch

T = TypeVar("T")


class HeldBatch(Batch):
    """A batch that later passes get again, as the same object."""

    @cached_property
    def findings(self) -> dict[Hashable, Any]:
        return {}


def once(batch: Batch, key: Hashable, find: Callable[[], T]) -> T:
    """What `find` gives. If the batch is held, so is that: `key` must name all it depends on."""
    if not isinstance(batch, HeldBatch):
        return find()
    if (found := batch.findings.get(key)) is None:
        found = batch.findings[key] = find()
    return found
