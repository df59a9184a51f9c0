from gramfit.data.arrays import check_indexes, named_row  # noqa: F401
