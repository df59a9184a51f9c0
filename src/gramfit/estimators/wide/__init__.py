"""Fits from the rows themselves, where their moments would be larger than they are."""
