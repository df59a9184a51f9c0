"""Dask's arrays and frames, summarised on the workers that hold them."""
