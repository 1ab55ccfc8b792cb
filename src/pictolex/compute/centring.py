"""Preparing word vectors for a map: unit length, centred, and unit length again (Artetxe et al. 2018)."""

from dataclasses import replace

import numpy as np

from pictolex.compute.threads import for_each, in_threads
from pictolex.core.arrays import Floats, spans, unit_rows
from pictolex.core.vectors import Vectors


def prepared(vectors: Vectors, centred: bool, centre: Floats | None = None) -> Vectors:
    """The vectors, changed in place unless they are prepared already. Give the `centre` of those that they join."""
    if vectors.centre is not None:
        return vectors
    # In parts that stay in cache, each on a thread.
    parts = [vectors.matrix[part] for part in spans(len(vectors), 1024)]
    sums = list(in_threads(lambda rows: unit_rows(rows, rows).sum(axis=0), parts))
    if centre is None:
        mean = np.sum(sums, axis=0, dtype=np.float64) / len(vectors)
        centre = (mean * (centred and len(vectors) > 2)).astype(np.float32)
    if centre.any():
        for_each(lambda rows: unit_rows(np.subtract(rows, centre, out=rows), rows), parts)
    return replace(vectors, centre=centre)
