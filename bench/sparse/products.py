"""A CSR matrix times a vector, beside SciPy and beside a pass that only reads as many bytes.

Usage: python bench/sparse/products.py [THREADS]
"""

import sys
from typing import Any

import frit
import numpy as np
import scipy.sparse
from timing import race

ENTRIES = 8_000_000


def banded(mean: int, regular: bool) -> Any:
    """Rows of `mean` entries, exactly or on average, in columns within 2000 of the diagonal."""
    rng, rows = np.random.default_rng(0), ENTRIES // mean
    lengths = np.full(rows, mean) if regular else rng.poisson(mean, rows)
    bounds = np.concatenate([[0], np.cumsum(lengths)]).astype("int32")
    columns = np.repeat(np.arange(rows, dtype="int32"), lengths)
    columns += rng.integers(4000, size=len(columns), dtype="int32")
    values = rng.random(len(columns), "float32")
    return scipy.sparse.csr_array((values, columns, bounds), (rows, rows + 4000))


def measure(name: str, given: Any) -> None:
    x = np.random.default_rng(1).random(given.shape[1]).astype(given.dtype)
    matrix, vector = frit.from_scipy(given), frit.tensor(x)
    moved = given.data.nbytes + given.indices.nbytes + given.indptr.nbytes + 2 * x.nbytes
    plain = frit.tensor(np.ones(moved // 4, "float32"))
    product, read = frit.compile(lambda v: matrix @ v), frit.compile(frit.sum)
    np.testing.assert_allclose(product(vector).numpy(), given @ x, rtol=1e-4)
    ours, theirs, least = race([lambda: product(vector), lambda: given @ x, lambda: read(plain)], 5)
    print(
        f"{name:24} {given.dtype}  {ours * 1e3:5.1f} ms  {moved / ours / 1e9:5.1f} GB/s  "
        f"{least / ours:4.0%} of a plain read  {theirs / ours:4.2f} times as fast as SciPy",
        flush=True,
    )


if __name__ == "__main__":
    frit.set_compile_policy("always")
    if len(sys.argv) > 1:
        frit.set_num_threads(int(sys.argv[1]))
    for mean, regular in ((5, True), (8, False), (27, True), (200, False)):
        matrix = banded(mean, regular)
        for dtype in ("float32", "float64"):
            cast = (matrix.data.astype(dtype), matrix.indices, matrix.indptr)
            name = f"rows of {'' if regular else 'about '}{mean}"
            measure(name, scipy.sparse.csr_array(cast, matrix.shape))
