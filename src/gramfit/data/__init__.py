"""Any input as batches that can be read again.

The arguments of `fit` are opened by `arrays.open_arrays`, and the data of `lm` by
`opening.open_table`, which hands it to `frames` or `dask`, or for a file to the reader that
`formats` lists. What those share is here:
`table` (what they open), `columns` and `options` (what is asked of them), and `values` and
`datetimes` (what a Python object stands for).
"""
