"""Rows rounded to small integers, with a bound on what the rounding lost."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pictolex.compute.compiling import compiled
from pictolex.core.arrays import Floats


class Rounding(NamedTuple):
    """For each row x with codes c: x ≈ scale · c, error ≥ |x - scale · c|, and length ≥ |x| and |scale · c|."""

    scales: Floats
    errors: Floats
    lengths: Floats

    def slacks(self, others: Rounding) -> Floats:
        """For each row, the most that rounding moves its product with any of the `others` (Cauchy-Schwarz)."""
        return self.errors * others.lengths.max() + self.lengths * others.errors.max()


def unrounded(matrix: Floats) -> Rounding:
    """The rounding of rows that are used as they are."""
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return Rounding(np.ones_like(lengths), np.zeros_like(lengths), lengths)


def quantise(matrix: Floats, largest: int, longest: float = np.inf) -> tuple[NDArray[np.int8], Rounding]:
    """Round so that no code exceeds ±`largest` and no row of codes is longer than `longest`."""
    codes = np.empty(matrix.shape, np.int8)
    rounding = Rounding(*np.empty((3, len(matrix)), np.float32))
    # Rounding moves each code by at most a half, which can lengthen the row.
    _quantise(
        matrix,
        matrix.view(np.int32),
        float(largest),
        min(longest, 1e9) - 0.5 * matrix.shape[1] ** 0.5,
        codes,
        *rounding,
    )
    return codes, rounding


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _quantise(
    matrix: Floats,
    bits: NDArray[np.int32],
    largest: float,
    longest: float,
    codes: NDArray[np.int8],
    scales: Floats,
    errors: Floats,
    lengths: Floats,
) -> None:
    # Floats of one sign are ordered as their bits are, and a maximum over integers vectorises.
    for i in range(matrix.shape[0]):
        peak, squares = np.int32(0), np.float32(0)
        for j in range(matrix.shape[1]):
            peak = max(peak, np.int32(bits[i, j] & 0x7FFFFFFF))
            squares += matrix[i, j] * matrix[i, j]
        scale = np.float32(max(np.int32(peak).view(np.float32) / largest, np.sqrt(squares) / longest, 1e-30))
        inverse, lost = np.float32(1) / scale, np.float32(0)
        for j in range(matrix.shape[1]):
            exact = matrix[i, j] * inverse
            code = np.rint(exact)
            codes[i, j] = np.int32(code)
            lost += (exact - code) * (exact - code)
        scales[i] = scale
        errors[i] = np.sqrt(lost) * scale
        lengths[i] = np.sqrt(squares) + errors[i]
