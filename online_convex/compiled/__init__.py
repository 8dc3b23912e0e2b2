"""From expression graphs to cached Numba loops."""
