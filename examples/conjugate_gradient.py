"""Solves a sparse system by conjugate gradients, with the same bits on the host and on a GPU.

The method amplifies rounding, so two machines usually drift apart and stop at different steps. Here the
matrix product and the dot products add in one order on both, and all the rest works item by item.
"""

import hashlib
import importlib
from typing import Any

import numpy as np
import streampol as sp

SIDE = 40
TOLERANCE = 1e-10


def heat_equation() -> tuple[Any, Any, Any]:
    """The values, columns and row offsets of the five-point Laplacian on a square grid."""
    grid = np.pad(np.arange(SIDE**2).reshape(SIDE, SIDE), 1, constant_values=-1)
    around = [grid[1:-1, 1:-1], grid[:-2, 1:-1], grid[2:, 1:-1], grid[1:-1, :-2], grid[1:-1, 2:]]
    columns = np.stack(around, -1).reshape(-1, 5)
    is_inside = columns >= 0
    values = np.broadcast_to([4.0, -1, -1, -1, -1], columns.shape)
    return values[is_inside], columns[is_inside], np.append(0, is_inside.sum(1).cumsum())


def solve(values: Any, columns: Any, offsets: Any, b: Any) -> tuple[Any, int]:
    """The solution, and the number of steps."""
    x, residual, direction = 0 * b, b, b
    squares = sp.dot(b, b)
    enough, steps = TOLERANCE**2 * float(squares), 0
    while float(squares) > enough:
        product = sp.reduce(direction, index=columns, weights=values, offsets=offsets)
        length = squares / sp.dot(direction, product)
        x, residual = x + length * direction, residual - length * product
        earlier, squares = squares, sp.dot(residual, residual)
        direction = residual + squares / earlier * direction
        steps += 1
    return x, steps


def main() -> None:
    values, columns, offsets = heat_equation()
    truth = np.random.default_rng(0).standard_normal(SIDE**2)
    b = np.add.reduceat(values * truth[columns], offsets[:-1])
    for name in ["numpy"] if sp.current_stream().device == "cpu" else ["numpy", "cupy"]:
        xp = importlib.import_module(name)
        x, steps = solve(*map(xp.asarray, (values, columns, offsets, b)))
        x = np.array(x.tolist())
        digest = hashlib.sha256(x.tobytes()).hexdigest()[:16]
        print(f"{name}: {steps} steps, bits {digest}, error {abs(x - truth).max():.1e}")


if __name__ == "__main__":
    main()
