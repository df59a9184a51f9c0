"""Presentation: plain values in, text and pictures out.

`frames` and `readable` (Polars frames) and `plots` are imported by name, since they load more.
"""

from gramfit.report.paper import PaperTable
from gramfit.report.summary import Summary
from gramfit.report.tables import FORMATS, render_table

__all__ = ["FORMATS", "PaperTable", "Summary", "render_table"]
