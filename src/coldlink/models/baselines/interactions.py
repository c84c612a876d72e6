"""Binary interaction matrices: which entities have a fact with which, in one direction, by any relation."""

import numpy as np
from scipy.sparse import csr_array, safely_cast_index_arrays

from coldlink.graph import Graph
from coldlink.graph.relations import is_inverse
from coldlink.utils.arrays import Array, compute_offsets, find_runs


def build_binary_matrix(rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    """Return a matrix with a 1 at each (row, column) pair. Pairs may repeat."""
    pairs, _ = find_runs(np.sort(rows.astype(np.int64) << 32 | columns))
    offsets = compute_offsets(np.bincount(pairs >> 32, minlength=shape[0]))
    return csr_array((np.ones(len(pairs)), pairs & 0xFFFFFFFF, offsets), shape=shape)


def get_interactions(view: Graph, inverse: bool) -> csr_array:
    """Return the [subjects, objects] matrix of `view`, or its transpose if `inverse`. `view` caches it."""
    key = (get_interactions, inverse)
    if key not in view.cache:
        facts = view.facts.get_visible()
        rows, columns = (facts.object, facts.subject) if inverse else (facts.subject, facts.object)
        matrix = build_binary_matrix(rows, columns, (len(view.entities), len(view.entities)))
        # Products of matrices with 32-bit values and indices are faster, and half as large.
        view.cache[key] = csr_array(
            (matrix.data, *safely_cast_index_arrays(matrix)), matrix.shape, np.float32
        )
    return view.cache[key]


def get_answers(view: Graph, inverse: bool) -> Array:
    """Return the distinct objects of `view`, or its subjects if `inverse`, sorted. `view` caches them."""
    key = (get_answers, inverse)
    if key not in view.cache:
        facts = view.facts.get_visible()
        is_answer = np.zeros(len(view.entities), bool)
        is_answer[facts.subject if inverse else facts.object] = True
        view.cache[key] = np.flatnonzero(is_answer)
    return view.cache[key]


def read_histories(view: Graph, entities: Array, inverse: bool) -> csr_array:
    """Return the rows `entities` of `get_interactions`, at the cost of their own facts alone."""
    rows, links = view.facts.near(entities)
    is_kept = is_inverse(links.relation) == inverse
    return build_binary_matrix(rows[is_kept], links.other[is_kept], (len(entities), len(view.entities)))
