"""Least squares by gradient descent."""
