"""Held-out errors at alphas that the caller gives, on the caller's splits or leaving one out."""
