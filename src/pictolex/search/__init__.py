"""Exact nearest-neighbour search: the one hot loop that everything reuses."""
