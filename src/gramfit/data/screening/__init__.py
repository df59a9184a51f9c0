"""Guards against rows and values of a file that aren't observations: totals, and missing codes.

They watch a pass that the fit makes anyway. Only a suspicion costs another look at the file.
"""

from gramfit.data.screening.watching import screened

__all__ = ["screened"]
