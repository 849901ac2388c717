"""An axis made of measured weights, and the rows in which those leave a rule that has a name."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._recipes.resampling import LEAST_DOUBT, Resampling, Weights
from .._referee import reference
from .._referee.bound import Arithmetic, coordinate_error
from .._referee.definition import Axis
from .._referee.filters import Unnamed
from .regression import DOUBT


def measured_axis(definition: Resampling, matrix: csr_array, doubt: float, fills: bool) -> Resampling:
    """An axis with these weights, scaled so that a typical row adds up to 1. With `fills`, an empty row is a pad."""
    matrix.eliminate_zeros()
    counts, totals = np.diff(matrix.indptr), matrix.sum(axis=1)
    scale = np.median(totals[counts > 0]) or 1 if matrix.nnz else 1
    is_tap = np.arange(max(1, counts.max())) < counts[:, None]
    pixel, weight = np.zeros(is_tap.shape, np.int64), np.zeros(is_tap.shape)
    pixel[is_tap], weight[is_tap] = matrix.indices, matrix.data / scale
    doubt = max(doubt / abs(scale), LEAST_DOUBT)
    # A sum that cannot be told from 1 is made 1, which keeps the doubt out of flat parts of an image.
    is_whole = np.abs(totals / scale - 1) <= DOUBT * doubt * np.sqrt(counts)
    weight[is_whole] /= weight[is_whole].sum(axis=1, keepdims=True)
    fills = fills and not counts.all()
    if fills:
        pixel[counts == 0], weight[counts == 0, 0] = definition.n_in, 1
    return Resampling(
        definition.n_in, definition.n_out, Unnamed(), weights=Weights(pixel, weight, DOUBT * doubt, fills)
    )


def odd_rows(matrix: csr_array, doubt: float, named: Axis, arithmetic: Arithmetic) -> np.ndarray:
    """The rows of a measured matrix that differ from a named axis by more than rounding and measuring can explain."""
    allowed: Any = 2 * doubt + 32 * arithmetic.compute + 4 * arithmetic.storage + (2.0**-10 if arithmetic.whole else 0)
    if named.filter.widens:
        allowed += 3 * coordinate_error(named, arithmetic._replace(row_wide=True))
    apart = abs(matrix[:, : named.n_in] - reference.matrix(named)[:, : named.n_in])
    return np.flatnonzero(apart.max(axis=1).toarray().ravel() > allowed)
