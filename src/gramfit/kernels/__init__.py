"""The compiled code, and what callers need to prepare its arrays. Use it as `kernels.NAME`.

This is the only module that the rest of the package imports, so no caller depends on how or when
the kernels are compiled. `constants` describes the arrays.

The kernels are written in `source/`. `building` has `compiler/` turn them into object files, and
only those two folders use Numba. At run time, `loader` links the objects that are called for.
"""

# Every name that is imported here is offered to callers.
# mypy: implicit-reexport
# ruff: noqa: F401

from typing import TYPE_CHECKING, Any

from gramfit.kernels.arithmetic import (
    dd_add,
    has_rounded_integers,
    residual_share,
    scale_for,
    two_sum,
)
from gramfit.kernels.arrays import aligned_zeros, chunks, padded, read_only
from gramfit.kernels.catalogue import homes
from gramfit.kernels.constants import (
    BLOCK_ROWS,
    CENTRED_SQUARES,
    COLUMN_NOISE,
    DESCENT_GRADIENT,
    DESCENT_POINT,
    DESCENT_ROWS,
    EARLIER_SQUARES,
    EPSILON,
    FIGURE_ROWS,
    FIT_EXPLAINED_NORM,
    FIT_NOISE,
    FIT_RANK,
    FIT_RCOND,
    FIT_RESIDUAL_NORM,
    FIT_ROUNDED_COLUMN,
    FIT_WEIGHT,
    FLOAT64_ROUNDING,
    FRACTION,
    FULL_LEVERAGE,
    INPUT_ROUNDING,
    INVALID,
    INVERSE_PIVOT,
    LANES,
    NEARLY_COLLINEAR,
    ONE_PASS_RCOND,
    PEAK,
    PIVOT_ROWS,
    ROLE_NEARLY_COLLINEAR,
    ROLE_NOT_ESTIMABLE,
    ROLE_PARTNER,
    ROUNDED_INTEGERS,
    SCALING_ROWS,
    SHIFT,
    SINGULAR_RCOND,
    SLACK,
    SQUARED_WEIGHTS,
    WINDOW_EMPTY,
    WINDOW_STACK,
)
from gramfit.kernels.loader import load

if TYPE_CHECKING:
    from gramfit.kernels.source.absorbing import (
        add_schur_complement,
        connect_levels,
        group_cells,
        is_nested,
        number_keys,
        peel_singletons,
        sparse_product,
        subtract_effects,
        sum_by_level,
        sweep_groups,
        tally,
    )
    from gramfit.kernels.source.centring import accumulate_exactly, mark_off_centre
    from gramfit.kernels.source.combinations import (
        add_sparse_combination,
        combine_rows,
        linear_combinations,
        mirror,
    )
    from gramfit.kernels.source.descent import (
        bilinear_form,
        conjugate_gradient_steps,
        gradient_steps,
    )
    from gramfit.kernels.source.describing import describe_matrix, describe_vector
    from gramfit.kernels.source.elimination import (
        eliminate,
        regress_columns,
        solve_response,
        update_trailing,
    )
    from gramfit.kernels.source.extents import widen_extents
    from gramfit.kernels.source.fits import solve_each
    from gramfit.kernels.source.forecasts import predict_each
    from gramfit.kernels.source.gram import accumulate
    from gramfit.kernels.source.group_bases import (
        add_products_by_group,
        factor_groups,
        leverage_complements,
        transform_by_group,
    )
    from gramfit.kernels.source.groups import (
        accumulate_groups,
        group_residuals,
        merge_stacks,
        relabel,
    )
    from gramfit.kernels.source.leave_one_out import left_out_residuals
    from gramfit.kernels.source.leverage import (
        add_squared_windows,
        measure_influence,
        score_rows,
        transform_rows,
        weigh_residuals,
    )
    from gramfit.kernels.source.penalised import (
        assign_folds,
        coordinate_descent,
        descend_path,
        duality_gap,
        equilibrate,
        fill_active_system,
        path_squares,
        residual_products,
        unscale_coefficients,
    )
    from gramfit.kernels.source.quick import accumulate_quickly, factor_roughly
    from gramfit.kernels.source.residuals import add_residual_products
    from gramfit.kernels.source.row_sums import add_by_group, quadratic_forms
    from gramfit.kernels.source.scaling import centre_shifted, fill_scales, merge_into, recentre
    from gramfit.kernels.source.small_fit import sum_and_solve
    from gramfit.kernels.source.sparse_gram import accumulate_sparse
    from gramfit.kernels.source.subsets import branch_and_bound, fit_neighbours
    from gramfit.kernels.source.text import (
        close_gaps,
        count_bytes,
        has_leading_zeros,
        index_records,
    )
    from gramfit.kernels.source.totals import (
        find_decimal_steps,
        find_runs,
        score_grand_totals,
        weigh_total,
    )
    from gramfit.kernels.source.triangular import inverse_norm, take_step
    from gramfit.kernels.source.wide import (
        add_sparse_columns,
        compensated_sum,
        dense_spreads,
        dot,
        long_row_products,
        shifted_steps,
        sparse_outer_product,
        sparse_products,
        sparse_spreads,
        weigh,
    )
    from gramfit.kernels.source.windows import solve_windows, window_starts
    from gramfit.kernels.source.working_sets import (
        descend_on_rows,
        newton_within_signs,
        rank_columns,
    )


def __getattr__(name: str) -> Any:
    """Link a kernel at its first use."""
    if name not in homes():
        raise AttributeError(f"module 'gramfit.kernels' has no attribute {name!r}")
    globals()[name] = function = load(name)
    return function
