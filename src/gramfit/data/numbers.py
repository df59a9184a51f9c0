from gramfit.data.arrays import as_array, numbers  # noqa: F401
