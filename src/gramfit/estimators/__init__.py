"""Ways from a problem to coefficients, one to a file or folder."""
