"""The layout of the kernels' arrays, and the thresholds that kernels and callers share.

A double-double array has its high parts in array[0] and its low parts in array[1].

Moments are two arrays. gram[:, i, j] is the sum over rows of w z[i] z[j], where
z[j] = (x[j] - shift[j]) * scale[j], and `scaling` says what those are. The shift keeps the digits
of a column far from zero, and the scale, a power of two, keeps its squares in range. Column 0 is
all ones, never shifted or scaled. Only the upper triangle of `gram` means anything, and both of
its sides are padded with zeros to a multiple of PADDING.
"""

from gramfit.kernels.processor import PROCESSOR

LANES = PROCESSOR.lanes
PADDING = 8  # the most lanes on any processor, so that moments can move between machines
BLOCK_ROWS = 384  # summed at once: two panels of that many fit in the smallest cache
INVALID = -1  # in place of a count of rows: a value or a weight isn't allowed

# The rows of `scaling`, which has a column for each column of the Gram matrix.
SHIFT = 0
PEAK = 1  # a bound on |x|, which decides the scale
FRACTION = 2  # zero while all values are whole
EPSILON = 3  # the spacing of the input's type, where that is coarser than float64
EARLIER_SQUARES = 4  # Σwz² under earlier shifts, which measures the rounding that those left
SCALING_ROWS = 5
SQUARED_WEIGHTS = EARLIER_SQUARES, 0  # the ones never move, so their place holds Σw²; 0 if unknown

# The rows of `pivots`, which has a column for each column of the Gram matrix. A column's pivot is
# the sum of squares of its residuals on the kept columns before it.
INVERSE_PIVOT = 0  # with its low part in the next row; zero for a dropped column or a response
COLUMN_NOISE = 2  # the norm to which our own rounding errors in the column are relative
INPUT_ROUNDING = 3  # the norm of the rounding errors that the input brought
COLUMN_RCOND = 4  # √pivot over the noise in that residual, or ONE_PASS_RCOND if that is less
CENTRED_SQUARES = 5  # the sum of squares about the mean; about zero without an intercept
SAFE_NORM = 6  # if √pivot is above this, the column is kept without a closer look
PIVOT_ROWS = 7

# The rows of `figures`, which has a column for each of many fits.
FIT_WEIGHT = 0  # Σw
FIT_RANK = 1
FIT_RCOND = 2  # the least COLUMN_RCOND of a kept column
FIT_RESIDUAL_NORM = 3  # √RSS
FIT_NOISE = 4  # the norm to which rounding errors in the residuals are relative
FIT_EXPLAINED_NORM = 5  # the root of the explained sum of squares
FIT_ROUNDED_COLUMN = 6  # the column that `has_rounded_integers`, if the fit was refused for it
FIGURE_ROWS = 7

# The bits of `roles`, which has an entry for each column of each of many fits.
ROLE_NOT_ESTIMABLE = 1  # its coefficient depends on which column was dropped
ROLE_NEARLY_COLLINEAR = 2  # it is nearly a combination of earlier columns
ROLE_PARTNER = 4  # it is one of those earlier columns

# The rows of gradient descent's `work`, for the loss vᵀGv. The rest are scratch space.
DESCENT_POINT = 0  # v
DESCENT_GRADIENT = 1  # Gv, which is half the gradient
DESCENT_ROWS = 5

# Places in the array of moments that `solve_windows` works in. Those between are scratch space.
WINDOW_EMPTY = 0  # the moments of no rows
WINDOW_STACK = 4  # where the stack begins. Its checkpoints follow it

ONE_PASS_RCOND = 1e-6  # at this rcond, one pass over the rows gives about 18 digits
SINGULAR_RCOND = 1e-13  # at this rcond, a pivot can't be told from zero
NEARLY_COLLINEAR = 1e-8  # 1 - R² on the earlier columns: a variance inflation of 1e8
SLACK = 1e-7  # of the columns' spread: how far a new row may stray from a linear dependence
FULL_LEVERAGE = 1 - 1e-10  # above this, a row's leverage is 1 but for rounding
FLOAT64_ROUNDING = 1e-14  # relative. It allows for values computed, or printed to 15 digits
ROUNDED_INTEGERS = 2.0**-53  # the EPSILON of integers that float64 can't hold
