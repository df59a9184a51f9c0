"""From moments to coefficients, one method to a file."""
