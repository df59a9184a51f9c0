"""Presentation: plain values in, text and pictures out.

`frames` (large Polars frames) and `plots` are imported by name, since they load more.
"""

from gramfit.report.summary import Summary
from gramfit.report.tables import FORMATS, render_table

__all__ = ["FORMATS", "Summary", "render_table"]
