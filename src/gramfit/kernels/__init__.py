"""All compiled code, and what callers need to prepare its arrays."""

from gramfit.kernels.centring import accumulate_centred, mark_off_centre
from gramfit.kernels.compiling import on_first_compile
from gramfit.kernels.compressed import add_by_group, quadratic_forms
from gramfit.kernels.dd import add as dd_add
from gramfit.kernels.dd import two_sum
from gramfit.kernels.descent import GRADIENT as DESCENT_GRADIENT
from gramfit.kernels.descent import POINT as DESCENT_POINT
from gramfit.kernels.descent import WORK_ROWS as DESCENT_ROWS
from gramfit.kernels.descent import bilinear as bilinear_form
from gramfit.kernels.descent import conjugate_steps as conjugate_gradient_steps
from gramfit.kernels.descent import plain_steps as gradient_steps
from gramfit.kernels.dot import combine as linear_combination
from gramfit.kernels.dot import combine_sparse as add_sparse_combination
from gramfit.kernels.elimination import CLEAR as ONE_PASS_RCOND
from gramfit.kernels.elimination import INVERSE as INVERSE_PIVOT
from gramfit.kernels.elimination import LOST as SINGULAR_RCOND
from gramfit.kernels.elimination import NEARLY_REDUNDANT as NEARLY_COLLINEAR
from gramfit.kernels.elimination import NOISE as COLUMN_NOISE
from gramfit.kernels.elimination import PIVOT_ROWS, eliminate, solve_response, update_trailing
from gramfit.kernels.elimination import ROUNDING as INPUT_ROUNDING
from gramfit.kernels.elimination import SPREAD as CENTRED_SQUARES
from gramfit.kernels.elimination import relate_columns as regress_columns
from gramfit.kernels.elimination import unabsorbed as residual_share
from gramfit.kernels.fits import ARBITRARY as ROLE_NOT_ESTIMABLE
from gramfit.kernels.fits import BLURRED as FIT_ROUNDED_COLUMN
from gramfit.kernels.fits import EXPLAINED as FIT_EXPLAINED_NORM
from gramfit.kernels.fits import FIGURES as FIGURE_ROWS
from gramfit.kernels.fits import NEARLY as ROLE_NEARLY_COLLINEAR
from gramfit.kernels.fits import NOISE as FIT_NOISE
from gramfit.kernels.fits import NORM as FIT_RESIDUAL_NORM
from gramfit.kernels.fits import PARTNER as ROLE_PARTNER
from gramfit.kernels.fits import RANK as FIT_RANK
from gramfit.kernels.fits import RCOND as FIT_RCOND
from gramfit.kernels.fits import TOLERANCE as FIT_TOLERANCE
from gramfit.kernels.fits import WEIGHT as FIT_WEIGHT
from gramfit.kernels.fits import solve_each
from gramfit.kernels.gram import accumulate
from gramfit.kernels.groups import accumulate_groups, residuals_by_group
from gramfit.kernels.layout import aligned_zeros, chunks, read_only
from gramfit.kernels.leverage import FULL_LEVERAGE, measure_influence, transform_rows
from gramfit.kernels.leverage import STEP as TRANSFORM_STEP
from gramfit.kernels.limits import ROUNDED_INTEGERS
from gramfit.kernels.limits import is_blurred as has_rounded_integers
from gramfit.kernels.packing import INVALID
from gramfit.kernels.penalised import deal as assign_folds
from gramfit.kernels.penalised import descend as coordinate_descent
from gramfit.kernels.penalised import equilibrate, residual_products
from gramfit.kernels.penalised import restrict as fill_active_system
from gramfit.kernels.penalised import through_means as unscale_coefficients
from gramfit.kernels.scaling import (
    EPSILON,
    FRACTION,
    PEAK,
    SCALING_ROWS,
    SHIFT,
    centre_shifted,
    merge_into,
    padded,
    recentre,
    scale_for,
)
from gramfit.kernels.scaling import MASS as EARLIER_SQUARES
from gramfit.kernels.scatter import accumulate_sparse
from gramfit.kernels.tile import BLOCK as BLOCK_ROWS
from gramfit.kernels.vector import LANES
from gramfit.kernels.windows import EMPTY as WINDOW_EMPTY
from gramfit.kernels.windows import STACK as WINDOW_STACK
from gramfit.kernels.windows import first_after as window_starts
from gramfit.kernels.windows import slide as solve_windows

__all__ = [
    "BLOCK_ROWS",
    "CENTRED_SQUARES",
    "COLUMN_NOISE",
    "DESCENT_GRADIENT",
    "DESCENT_POINT",
    "DESCENT_ROWS",
    "EARLIER_SQUARES",
    "EPSILON",
    "FIGURE_ROWS",
    "FIT_EXPLAINED_NORM",
    "FIT_NOISE",
    "FIT_RANK",
    "FIT_RCOND",
    "FIT_RESIDUAL_NORM",
    "FIT_ROUNDED_COLUMN",
    "FIT_TOLERANCE",
    "FIT_WEIGHT",
    "FRACTION",
    "FULL_LEVERAGE",
    "INPUT_ROUNDING",
    "INVALID",
    "INVERSE_PIVOT",
    "LANES",
    "NEARLY_COLLINEAR",
    "ONE_PASS_RCOND",
    "PEAK",
    "PIVOT_ROWS",
    "ROLE_NEARLY_COLLINEAR",
    "ROLE_NOT_ESTIMABLE",
    "ROLE_PARTNER",
    "ROUNDED_INTEGERS",
    "SCALING_ROWS",
    "SHIFT",
    "SINGULAR_RCOND",
    "TRANSFORM_STEP",
    "WINDOW_EMPTY",
    "WINDOW_STACK",
    "accumulate",
    "accumulate_centred",
    "accumulate_groups",
    "accumulate_sparse",
    "add_by_group",
    "add_sparse_combination",
    "aligned_zeros",
    "assign_folds",
    "bilinear_form",
    "centre_shifted",
    "chunks",
    "conjugate_gradient_steps",
    "coordinate_descent",
    "dd_add",
    "eliminate",
    "equilibrate",
    "fill_active_system",
    "gradient_steps",
    "has_rounded_integers",
    "linear_combination",
    "mark_off_centre",
    "measure_influence",
    "merge_into",
    "on_first_compile",
    "padded",
    "quadratic_forms",
    "read_only",
    "recentre",
    "regress_columns",
    "residual_products",
    "residual_share",
    "residuals_by_group",
    "scale_for",
    "solve_each",
    "solve_response",
    "solve_windows",
    "transform_rows",
    "two_sum",
    "unscale_coefficients",
    "update_trailing",
    "window_starts",
]
