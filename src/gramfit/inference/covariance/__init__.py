"""The kinds of standard errors: one estimator of the coefficients' covariance to a file."""
