"""Whether a problem is wide: whether its rows take less room than their moments would."""

from gramfit.core.rows import MAX_COLUMNS, Part, Rows, Source

LEAST_WIDTH = 200  # up to this, the moments are quick at any shape


def is_wide(width: int, cells: int) -> bool:
    return width > MAX_COLUMNS or (width > LEAST_WIDTH and cells < width * width)


def cells_of(rows: Rows) -> int:
    return rows.size * rows.width if rows.sparse is None else len(rows.sparse.values)


def held_parts(source: Source[Part], width: int) -> list[Part] | None:
    """All the parts, if they are wide. Reading stops as soon as they prove not to be."""
    if not is_wide(width, 0):
        return None
    parts, cells = [], 0
    for part in source.batches():
        parts.append(part)
        # A table's factors count in full, so that a long table streams.
        cells += cells_of(part.rows) if part.dropped is None else part.rows.size * width
        if not is_wide(width, cells):
            return None
    return parts
