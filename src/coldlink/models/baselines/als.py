"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky, 2008), with fold-in.

    loss = sum over all pairs of c * (p - x . y)^2 + regularization * (|X|^2 + |Y|^2)

A pair with a fact has p = 1 and c = `confidence`, and any other p = 0 and c = 1. A query entity's factors
are never read from the fit: they are solved from its visible facts, which is called fold-in.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from coldlink.graph import Graph
from coldlink.models.baselines.collaborative import CollaborativeModel, CollaborativeSettings
from coldlink.models.baselines.interactions import get_answers, get_interactions, read_histories
from coldlink.models.validation import require_setting
from coldlink.utils.arrays import Array, find_runs, split_into_slices
from coldlink.utils.threads import use_single_blas_thread

# Conjugate gradient steps in each pass of training, which start from the previous factors.
_TRAINING_STEPS = 2
_INITIAL_SCALE = 0.01
# The factors that are gathered for this many pairs fit in the CPU cache.
_PAIRS_PER_BLOCK = 8_192
_MAX_ROWS_PER_BLOCK = 256
# The numbers of pairs of the rows of one block differ by at most this factor.
_MAX_LENGTH_RATIO = 1.3
# A row whose squared residual is below this value has converged.
_MIN_RESIDUAL = 1e-20


@dataclass(frozen=True)
class AlsSettings(CollaborativeSettings):
    factors: int | None = None
    """The number of latent factors."""
    regularization: float | None = None
    """The weight of the L2 penalty."""
    confidence: float | None = None
    """The weight of a pair with a fact in the loss. Any other pair has the weight 1."""
    iterations: int = 10
    """The number of passes over both sides."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("regularization", "confidence"):
            require_setting(self, name, getattr(self, name) != 0, "a positive number")


class _RowBlock(NamedTuple):
    """Rows of a binary matrix with about equally many entries, so that dense batched products apply."""

    rows: Array
    columns: Array
    """The columns of each row's entries, padded with the index after the last column: [rows, length]."""


class Als(CollaborativeModel[AlsSettings]):
    """It stores the factors of the training entities, and folds in query entities and later answers."""

    settings_type = AlsSettings
    candidate_values = frozendict(
        CollaborativeModel.candidate_values
        | {"confidence": (10, 2, 40), "regularization": (10, 1, 100), "factors": (32, 16, 64)}
    )

    @classmethod
    def fit_arrays(cls, view: Graph, settings: AlsSettings, inverse: bool) -> dict[str, Array]:
        key = (cls, settings.factors, settings.regularization, settings.confidence)
        if key not in view.cache:
            with use_single_blas_thread():
                view.cache[key] = _fit_factors(get_interactions(view, inverse=False), settings)
        subject_factors, object_factors = view.cache[key]
        if inverse:
            return {"query_factors": object_factors, "answer_factors": subject_factors}
        return {"query_factors": subject_factors, "answer_factors": object_factors}

    def compute_affinities(self, view: Graph, histories: csr_array, inverse: bool) -> Array:
        # One entry for each direction bounds the cache of a view that several models score.
        key = (Als, inverse)
        with use_single_blas_thread():
            if key not in view.cache or view.cache[key][0] is not self:
                view.cache[key] = (self, self._fold_in_answers(view, inverse))
            _, answer_factors = view.cache[key]
            settings = self.directions[inverse].settings
            query_factors = solve_factors(histories[:, get_answers(view, inverse)], answer_factors, settings)
            return query_factors @ answer_factors.T

    @staticmethod
    def erase_arrays(arrays: dict[str, Array], is_kept: Array) -> dict[str, Array]:
        return {name: np.where(is_kept[: len(rows), None], rows, 0) for name, rows in arrays.items()}

    def _fold_in_answers(self, view: Graph, inverse: bool) -> Array:
        """Return the factors of `get_answers`: the stored ones, or folded in where none are stored."""
        settings, arrays = self.get_direction(view, inverse)
        query_factors, stored_factors = arrays["query_factors"], arrays["answer_factors"]
        answers = get_answers(view, inverse)
        factors = np.zeros((len(answers), settings.factors or 0))
        stored_count = answers.searchsorted(len(stored_factors))
        factors[:stored_count] = stored_factors[answers[:stored_count]]
        new_rows = np.flatnonzero(~factors.any(axis=1))
        if len(new_rows):
            stored_queries = np.flatnonzero(query_factors.any(axis=1))
            histories = read_histories(view, answers[new_rows], not inverse)[:, stored_queries]
            factors[new_rows] = solve_factors(
                histories, query_factors[stored_queries].astype(float), settings
            )
        return factors


def solve_factors(histories: csr_array, fixed: Array, settings: Any) -> Array:
    """Minimize the loss for each row of `histories`, by solving its normal equations.

    Args:
        histories: A binary matrix: [rows, columns].
        fixed: The factors of the columns: [columns, factors].
        settings: `AlsSettings` without a None.

    Returns:
        The factors of the rows, with the dtype of `fixed`: [rows, factors].
    """
    gram, padded = _compute_gram(fixed, settings), np.pad(fixed, ((0, 1), (0, 0)))
    inverse_gram = np.linalg.inv(gram)
    factors = np.zeros((histories.shape[0], fixed.shape[1]), fixed.dtype)
    for rows, columns in _build_row_blocks(histories):
        pair_factors = padded.take(columns, axis=0)  # [rows, length, factors]
        length = columns.shape[1]
        if length < fixed.shape[1]:
            # By the Woodbury identity, a system of the size of the history has the same solution.
            solved = pair_factors @ inverse_gram
            systems = np.eye(length) + (settings.confidence - 1) * (solved @ pair_factors.mT)
            factors[rows] = np.vecmat(np.linalg.solve(systems, np.ones(length)), solved)
        else:
            systems = gram + (settings.confidence - 1) * (pair_factors.mT @ pair_factors)
            factors[rows] = np.linalg.solve(systems, pair_factors.sum(axis=1)[..., None])[..., 0]
    return settings.confidence * factors


def _refine_factors(factors: Array, blocks: list[_RowBlock], fixed: Array, settings: Any) -> None:
    """Move `factors` in place towards `solve_factors`, by preconditioned conjugate gradients."""
    gram, padded = _compute_gram(fixed, settings), np.pad(fixed, ((0, 1), (0, 0)))
    preconditioner = np.linalg.inv(gram)
    extra_confidence = settings.confidence - 1
    for rows, columns in blocks:
        pair_factors = padded.take(columns, axis=0)  # [rows, length, factors]
        solution = factors[rows]
        errors = settings.confidence - extra_confidence * np.matvec(pair_factors, solution)
        residuals = np.vecmat(errors, pair_factors) - solution @ gram
        directions = residuals @ preconditioner
        norms = np.vecdot(residuals, directions)
        for _ in range(_TRAINING_STEPS):
            pair_products = np.vecmat(np.matvec(pair_factors, directions), pair_factors)
            products = directions @ gram + extra_confidence * pair_products
            step_sizes = (norms / np.maximum(np.vecdot(directions, products), _MIN_RESIDUAL))[:, None]
            solution += step_sizes * directions
            residuals -= step_sizes * products
            preconditioned = residuals @ preconditioner
            previous_norms, norms = norms, np.vecdot(residuals, preconditioned)
            ratios = norms / np.maximum(previous_norms, _MIN_RESIDUAL)
            directions = preconditioned + ratios[:, None] * directions
        factors[rows] = solution


def _compute_gram(fixed: Array, settings: Any) -> Array:
    """Return the matrix of the normal equations of an empty row."""
    return fixed.T @ fixed + settings.regularization * np.eye(fixed.shape[1], dtype=fixed.dtype)


def _build_row_blocks(matrix: csr_array) -> list[_RowBlock]:
    """Return the non-empty rows of `matrix` in blocks."""
    lengths = np.diff(matrix.indptr)
    order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
    _, offsets = find_runs(np.log(lengths[order]) // np.log(_MAX_LENGTH_RATIO))
    blocks = []
    for start, stop in pairwise(offsets):
        positions = np.arange(lengths[order[stop - 1]])
        block_size = min(max(_PAIRS_PER_BLOCK // len(positions), 1), _MAX_ROWS_PER_BLOCK)
        for block in split_into_slices(stop - start, block_size):
            rows = order[start:stop][block]
            columns = matrix.indices.take(matrix.indptr[rows, None] + positions, mode="clip")
            blocks.append(
                _RowBlock(rows, np.where(positions < lengths[rows, None], columns, matrix.shape[1]))
            )
    return blocks


def _fit_factors(interactions: csr_array, settings: Any) -> tuple[Array, Array]:
    """Return the factors of the rows and of the columns. Those of an empty row or column are zero."""
    rows, columns = np.flatnonzero(np.diff(interactions.indptr)), np.unique(interactions.indices)
    matrix = interactions[rows][:, columns]
    row_blocks, column_blocks = _build_row_blocks(matrix), _build_row_blocks(matrix.T.tocsr())
    rng = np.random.default_rng(settings.seed)
    row_factors, column_factors = (
        _INITIAL_SCALE * rng.standard_normal((count, settings.factors), np.float32) for count in matrix.shape
    )
    for _ in range(settings.iterations):
        _refine_factors(row_factors, row_blocks, column_factors, settings)
        _refine_factors(column_factors, column_blocks, row_factors, settings)
    subject_factors, object_factors = (
        np.zeros((count, settings.factors), np.float32) for count in interactions.shape
    )
    subject_factors[rows], object_factors[columns] = row_factors, column_factors
    return subject_factors, object_factors
