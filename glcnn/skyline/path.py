"""The cheapest way across a grid of costs, one row a column."""

import numpy as np

from glcnn.jit import jit


@jit
def cheapest_path(costs: np.ndarray, step: float, jump: float) -> np.ndarray:
    """The rows that minimise the sum of `costs[row, column]` and of min(step * |rise|, jump) between neighbours."""
    height, width = costs.shape
    origins = np.empty((width, height), np.int32)
    totals = costs[:, 0].astype(np.float64)
    for column in range(1, width):
        origin = origins[column]
        best = np.argmin(totals)
        ceiling = totals[best] + jump
        for row in range(height):
            origin[row] = row if totals[row] <= ceiling else best
            totals[row] = min(totals[row], ceiling)
        # A sweep each way finds every row's cheapest predecessor, as in a distance transform.
        for row in range(1, height):
            if totals[row - 1] + step < totals[row]:
                totals[row], origin[row] = totals[row - 1] + step, origin[row - 1]
        for row in range(height - 2, -1, -1):
            if totals[row + 1] + step < totals[row]:
                totals[row], origin[row] = totals[row + 1] + step, origin[row + 1]
        for row in range(height):
            totals[row] += costs[row, column]
    rows = np.empty(width, np.int64)
    rows[-1] = np.argmin(totals)
    for column in range(width - 1, 0, -1):
        rows[column - 1] = origins[column, rows[column]]
    return rows
