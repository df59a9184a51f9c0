"""Linear and smooth functions of the coefficients: estimates, marginal means and slopes."""
