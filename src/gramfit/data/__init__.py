"""Any input as batches that can be read again: arrays, frames, files and Dask."""
