"""Exact linear algebra on moments: their sums, Cholesky's factorisation and refinement."""
