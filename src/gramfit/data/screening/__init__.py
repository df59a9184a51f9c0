"""Guards against rows and values of a file that aren't observations: totals, and missing codes.

They watch a pass that the fit makes anyway. Only a suspicion costs another look at the file.

`watching` keeps a `summary` of each file. `codes` and `sums` search it, `rereading` and
`labels` add what the fit doesn't read, and `refusals` weighs it all.
"""

from gramfit.data.screening.watching import screened

__all__ = ["screened"]
