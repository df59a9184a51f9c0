"""The note that says why a group lacks a figure, or needs care."""

import numpy as np
import polars as pl

from gramfit.core.errors import listing
from gramfit.fitting.many.groups.passes import Groups
from gramfit.fitting.many.messages import ROLES, refusal_causes, refusal_message, role_message
from gramfit.fitting.many.reference_levels import substitution_message


def group_notes(groups: Groups, df: np.ndarray, remarks: dict[str, np.ndarray]) -> pl.Series:
    """Each distinct note is written once, however many groups share it.

    `remarks` are further sentences, each with a mask of the groups that it concerns.
    """
    design, fits, empty = groups.design, groups.fits, groups.rows == 0
    fitted = ~empty & fits.is_solved
    aliased = np.isnan(fits.estimates[0, 1:]).T & fitted[:, None]
    if len(groups.problems.left_out):
        aliased &= ~groups.problems.left_out
    exact = fitted & (fits.residual_norm == 0) & (df > 0)
    states = {
        "There are no complete rows.": empty,
        "There are too few rows for standard errors.": fitted & (df == 0),
        "The response is constant.": exact & (fits.explained_norm == 0),
        "The fit is perfect, so there are no tests.": exact & (fits.explained_norm > 0),
        **remarks,
    }
    roles, causes = fits.roles.T, refusal_causes(fits)
    facts = [*states.values(), aliased, groups.first_levels.T, roles, causes]
    if not (groups.faults or any(fact.any() for fact in facts)):
        return pl.Series("note", [None], pl.String).new_from_index(0, len(df))

    def note(group: int) -> str:
        if causes[group]:
            return refusal_message(int(causes[group]), design.names)
        levels = enumerate(groups.first_levels[:, group].tolist())
        sentences = [substitution_message(design, at, level) for at, level in levels if level]
        lost = [design.names[j] for j in np.flatnonzero(aliased[group])]
        if lost:
            sentences.append(
                f"These rows can't estimate {listing(lost)}: constant, or aliased with others."
            )
        for role in ROLES:
            if (roles[group] & role).any():
                sentences.append(role_message(role, roles[group], design.names))
        return " ".join(sentences + [text for text, state in states.items() if state[group]])

    # Groups with the same facts share a note. Each one's are compared as one string of bytes.
    patterns = np.column_stack(facts).astype(np.int16)
    noted = np.flatnonzero(patterns.any(axis=1))
    as_bytes = np.ascontiguousarray(patterns[noted]).view(f"V{2 * patterns.shape[1]}").ravel()
    _, examples, kinds = np.unique(as_bytes, return_index=True, return_inverse=True)
    texts = [None, *map(note, noted[examples].tolist()), *groups.faults.values()]
    which = np.zeros(len(df), np.intp)
    which[noted] = kinds + 1
    which[[*groups.faults]] = np.arange(len(examples) + 1, len(texts))
    return pl.Series("note", texts, pl.String).gather(which)
