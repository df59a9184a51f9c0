"""Many fits of one design, on the solver of a single fit.

`groups/` is `lm_by`, and `windows/` is `lm_rolling`. The modules here serve both:

    keys              the columns that name groups
    dense_rows        a batch of a table as the arrays that the kernels read
    formulas          what a formula may not have
    fits              the results, side by side
    reference_levels  fits that lack a factor's reference level
    messages          what a single fit's summary or error would say
"""
