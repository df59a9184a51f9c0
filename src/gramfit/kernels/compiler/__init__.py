"""From the kernels' source to object files that need no Numba. `kernels.building` runs it."""
