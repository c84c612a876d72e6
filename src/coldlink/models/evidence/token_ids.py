"""Moving the attribute statistics from one numbering of the name tokens to another."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from coldlink.graph import Graph
from coldlink.models.evidence.name_tokens import get_name_tokens, tokenize_name
from coldlink.models.evidence.statistics import Statistics

TRUNCATED_NAME_TOKENS = 32
"""In a model file without the key `all_tokens`, only this many leading tokens of each name are numbered."""


def renumber_tokens(statistics: Statistics, source_tokens: Iterable[str], view: Graph) -> Statistics:
    """Return `statistics`, whose token i is item i of `source_tokens`, for the token ids of `view`.

    Only the tokens of the stored labels of `view` keep their rows.
    """
    default_row = len(statistics.homophily) - 1
    source_rows = {token: min(2 * i + 1, default_row) for i, token in enumerate(source_tokens)}
    tokens = list_tokens(view)
    rows = np.full(max(default_row, 2 * len(tokens)) + 1, default_row)
    rows[:default_row:2] = np.arange(0, default_row, 2)
    rows[1 : 2 * len(tokens) : 2] = [source_rows.get(token, default_row) for token in tokens]
    return statistics._replace(idf_squared=statistics.idf_squared[rows], homophily=statistics.homophily[rows])


def convert_truncated_names(statistics: Statistics, view: Graph) -> Statistics:
    """Return `statistics`, which were counted with `TRUNCATED_NAME_TOKENS`, for the token ids of `view`."""
    if np.diff(get_name_tokens(view).parts[0].offsets).max(initial=0) <= TRUNCATED_NAME_TOKENS:
        return statistics
    token_lists = (tokenize_name(name)[:TRUNCATED_NAME_TOKENS] for name in view.entities.stored)
    return renumber_tokens(statistics, dict.fromkeys(chain.from_iterable(token_lists)), view)


def list_tokens(view: Graph) -> list[str]:
    """Return the tokens of the stored entity labels, indexed by token id."""
    return get_name_tokens(view).tokens.stored.to_list()
