"""Least squares under linear equalities and inequalities on the coefficients."""
