"""Low-rank factors of the matrix of linked subjects and objects, by a randomized truncated SVD.

A query entity's own factors are never read: they are the mean of its partners', so new facts count at once.
"""

import numpy as np
lazy from scipy.sparse import csr_array, diags_array

from coldlink.graph import Facts
from coldlink.utils.arrays import Array

FACTOR_COUNT = 64

# These limits bound the time of the SVD and the size of a model: the latest facts count, and their most
# frequent entities get factors.
_MAX_FACTS = 1_000_000
_MAX_ENTITIES = 16_384
_MAX_LEADING_ROWS = 2_048
_OVERSAMPLING = 8
_POWER_ITERATIONS = 3
# A direction with a smaller squared singular value, relative to the largest, is rounding noise.
_MIN_EIGENVALUE_RATIO = 1e-5


def compute_factors(facts: Facts) -> tuple[Array, Array]:
    """Return sorted entity ids, and their factors as objects and as subjects: [entities, 2, FACTOR_COUNT]."""
    facts = facts[-_MAX_FACTS:]
    entities, indices = np.unique(np.concatenate([facts.subject, facts.object]), return_inverse=True)
    subjects, objects = np.split(indices, 2)
    matrix = csr_array((np.ones(len(facts), bool), (subjects, objects)), (len(entities),) * 2).astype(
        np.float32
    )
    out_degrees, in_degrees = matrix.sum(axis=1), matrix.sum(axis=0)
    matrix = (_build_scaling(out_degrees) @ matrix @ _build_scaling(in_degrees)).tocsr()

    kept_rows = np.sort(np.argsort(-(out_degrees + in_degrees), kind="stable")[:_MAX_ENTITIES])
    factors = np.zeros((len(kept_rows), 2, FACTOR_COUNT), np.float32)
    for side, vectors in enumerate(_compute_singular_vectors(matrix)):
        factors[:, side, : vectors.shape[1]] = vectors[kept_rows]
    return entities[kept_rows].astype(np.int32), factors


def list_leading_rows(factors: Array) -> Array:
    """Return the sorted rows of each side's longest factors, which give the highest products: [2, rows]."""
    square_norms = np.vecdot(factors, factors).T
    rows = np.argsort(-square_norms, axis=1, kind="stable")[:, :_MAX_LEADING_ROWS]
    return np.ascontiguousarray(np.sort(rows, axis=1), np.int32)


def _build_scaling(degrees: Array) -> csr_array:
    """Return the normalization of one side. The added mean suppresses small components."""
    mean_degree = degrees.sum() / max(np.count_nonzero(degrees), 1)
    return diags_array((degrees + mean_degree).clip(1) ** -0.5, dtype=np.float32)


def _compute_singular_vectors(matrix: csr_array) -> tuple[Array, Array]:
    """Return at most `FACTOR_COUNT` leading right and left singular vectors, as columns."""
    transposed = matrix.T.tocsr()
    right = np.random.default_rng(0).standard_normal(
        (matrix.shape[1], FACTOR_COUNT + _OVERSAMPLING), np.float32
    )
    for _ in range(_POWER_ITERATIONS):
        right, _ = _orthonormalize(transposed @ (matrix @ right))
    left, rotation = _orthonormalize(matrix @ right)
    return (right @ rotation)[:, :FACTOR_COUNT], left[:, :FACTOR_COUNT]


def _orthonormalize(vectors: Array) -> tuple[Array, Array]:
    """Return the left and right singular vectors of a tall matrix, from its Gram matrix, largest first."""
    eigenvalues, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    columns = np.flatnonzero(eigenvalues > _MIN_EIGENVALUE_RATIO * eigenvalues.max(initial=0))[::-1]
    axes = axes[:, columns].astype(np.float32)
    return vectors @ (axes / np.sqrt(eigenvalues[columns], dtype=np.float32)), axes
