"""RCSLS (Joulin et al. 2018): a linear map trained on the CSLS score itself."""

import numpy as np

from pictolex.core.arrays import Floats, Indices
from pictolex.core.progress import track
from pictolex.embeddings.linear import Map, procrustes
from pictolex.search.csls import NEIGHBOURHOOD
from pictolex.search.index import Index


def rcsls(source: Floats, target: Floats, pairs: Indices, steps: int = 10, rate: float = 25) -> Map:
    """Gradient descent from the Procrustes map. A step that raises the loss is undone, and the rate halved."""
    x, z = source[pairs[:, 0]], target[pairs[:, 1]]
    indexes = Index(source), Index(target)
    matrix = procrustes(source, target, pairs).source
    assert matrix is not None
    loss, gradient = loss_and_gradient(matrix, x, z, *indexes)
    for _ in track(range(steps), "Fitting RCSLS", steps):
        trial = matrix - np.float32(rate) * gradient
        trial_loss, trial_gradient = loss_and_gradient(trial, x, z, *indexes)
        if trial_loss < loss:
            matrix, loss, gradient = trial, trial_loss, trial_gradient
        else:
            rate /= 2
    return Map(matrix)


def loss_and_gradient(matrix: Floats, x: Floats, z: Floats, sources: Index, targets: Index) -> tuple[float, Floats]:
    """The mean over pairs of -2 xWzᵀ + xW(mean of xW's nearest targets)ᵀ + (mean of z's nearest sources)Wzᵀ."""
    # xW · z = x · zWᵀ, so neither space has to be mapped or indexed again.
    near_targets, near_sources = _mean_of_nearest(targets, x @ matrix), _mean_of_nearest(sources, z @ matrix.T)
    gradient = (x.T @ (near_targets - 2 * z) + near_sources.T @ z) / np.float32(len(x))
    return float(np.vdot(gradient, matrix)), gradient


def _mean_of_nearest(index: Index, queries: Floats) -> Floats:
    nearest = index.top(queries, min(NEIGHBOURHOOD, len(index.matrix))).targets
    return index.matrix[nearest].mean(axis=1)
