"""A pair of linear maps into a shared space, and the ways to solve for one in closed form.

Each solver takes the two spaces and an n × 2 array of rows that translate each other.
"""

from typing import NamedTuple

import numpy as np

from pictolex.compute.threads import for_each
from pictolex.core.arrays import Doubles, Floats, Indices, spans, unit_rows

LEADING_AXES = 192


class Map(NamedTuple):
    """A matrix for each side; None leaves that side where it is."""

    source: Floats | None
    target: Floats | None = None

    def apply(self, source: Floats, target: Floats, in_place: bool = False) -> tuple[Floats, Floats]:
        return project(source, self.source, in_place), project(target, self.target, in_place)

    def leading_axes(self) -> Map:
        """A canonical map without its least correlated axes. They add no accuracy, and a third to a search's time."""
        source, target = (None if side is None else np.ascontiguousarray(side[:, :LEADING_AXES]) for side in self)
        return Map(source, target)


def project(rows: Floats, matrix: Floats | None, in_place: bool = False) -> Floats:
    """Map unit rows, and scale them to unit length again."""
    if matrix is None:
        return rows
    out = rows if in_place and matrix.shape[1] == rows.shape[1] else np.empty((len(rows), matrix.shape[1]), np.float32)
    for_each(lambda part: unit_rows(rows[part] @ matrix, out[part]), spans(len(rows), 2048))
    return out


def _product(left: Floats, right: Floats) -> Doubles:
    return (left.T @ right).astype(np.float64)


def ridge(source: Floats, target: Floats, pairs: Indices) -> Map:
    """M-EMB (Mikolov et al. 2013): the W that minimises |XW - Z|² + |W|²."""
    x, z = source[pairs[:, 0]], target[pairs[:, 1]]
    return Map(np.linalg.solve(_product(x, x) + np.eye(x.shape[1]), _product(x, z)).astype(np.float32))


def procrustes(source: Floats, target: Floats, pairs: Indices) -> Map:
    """The rotation that brings X closest to Z: UVᵀ, where XᵀZ = UΣVᵀ."""
    u, _, vt = np.linalg.svd(_product(source[pairs[:, 0]], target[pairs[:, 1]]), full_matrices=False)
    return Map((u @ vt).astype(np.float32))


def whitened(source: Floats, target: Floats, pairs: Indices) -> Map:
    """VecMap's map (Artetxe et al. 2018): whiten, rotate, re-weight by the correlations' roots, de-whiten."""
    x, z = source[pairs[:, 0]], target[pairs[:, 1]]
    (whiten_x, restore_x), (whiten_z, restore_z) = map(_roots, _covariances(x, z, 1e-6))
    u, correlations, vt = np.linalg.svd(whiten_x @ _product(x, z) @ whiten_z, full_matrices=False)
    sides = (whiten_x, u, restore_x), (whiten_z, vt.T, restore_z)
    maps = ((whiten @ turn * np.sqrt(correlations)) @ (turn.T @ restore @ turn) for whiten, turn, restore in sides)
    return Map(*(matrix.astype(np.float32) for matrix in maps))


def canonical(source: Floats, target: Floats, pairs: Indices) -> Map:
    """Canonical correlation analysis, each axis weighted by its correlation.

    Unlike VecMap's map it stays whitened, so a few broad topics cannot drown the fine differences between words.
    """
    x, z = source[pairs[:, 0]], target[pairs[:, 1]]
    # Any whitening gives the same map, and Cholesky's is the quickest.
    whiten_x, whiten_z = (np.linalg.inv(np.linalg.cholesky(side)).T for side in _covariances(x, z, 0.05))
    cross = whiten_x.T @ _product(x, z) @ whiten_z
    # If that is UΣVᵀ, then the axes are UΣ and VΣ, which follow from U in half the time of an SVD.
    squares, u = (part[..., ::-1][..., : min(cross.shape)] for part in np.linalg.eigh(cross @ cross.T))
    axes = whiten_x @ u * np.sqrt(squares.clip(0)), whiten_z @ (cross.T @ u)
    return Map(*(side.astype(np.float32) for side in axes))


def _covariances(x: Floats, z: Floats, shrinkage: float) -> list[Doubles]:
    """XᵀX + λI for each side. `shrinkage` is λ in units of the mean variance.

    Whitening is singular with fewer pairs than dimensions, and unstable just above. So below two pairs a dimension it
    is shrunk further toward none.
    """
    shrinkage += max(0, 2 - len(x) / max(x.shape[1], z.shape[1]))
    products = _product(x, x), _product(z, z)
    return [side + (shrinkage * side.diagonal().mean() + 1e-12) * np.eye(len(side)) for side in products]


def _roots(covariance: Doubles) -> tuple[Doubles, Doubles]:
    """The matrix to the powers -½ and ½."""
    variances, axes = np.linalg.eigh(covariance)
    roots = np.sqrt(variances.clip(1e-6 * variances.mean()))
    return axes / roots @ axes.T, axes * roots @ axes.T
