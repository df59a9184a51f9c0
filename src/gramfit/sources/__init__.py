"""Inputs of every kind, as batches that can be read again."""
