"""Typed columns: pandas, Polars, Arrow, Parquet and Python's own containers."""
