"""EdgeBank (Poursafaei et al., 2022): a pair scores 1 if it has a fact in the time window, and otherwise 0.

A pair is directed, and its relation is ignored. Ties are not broken, as in the published model.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from coldlink.graph import Graph, Queries
from coldlink.graph.relations import is_inverse
from coldlink.models.base import Settings
from coldlink.models.baselines.interactions import build_binary_matrix
from coldlink.models.baselines.popularity import build_past_scores
from coldlink.models.baselines.self_tuning import SelfTuningModel, compute_ages
from coldlink.models.validation import validate_setting_types
from coldlink.task.cutoffs import PastScores, iter_step_views
from coldlink.task.scores import Scores
from coldlink.utils.arrays import Array, split_into_slices

_QUERIES_PER_BLOCK = 256


@dataclass(frozen=True)
class EdgeBankSettings(Settings):
    window: float | None = None
    """The number of latest steps whose facts count, or 0 for all."""

    def __post_init__(self) -> None:
        validate_setting_types(self)


class EdgeBank(SelfTuningModel[EdgeBankSettings]):
    """A model without learned parameters: it looks pairs up in the view that it scores."""

    settings_type = EdgeBankSettings
    candidate_values = frozendict(window=(0, 365, 90, 30, 7, 3, 1))

    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        return self._score_blocks(view, queries, None)

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        for step_view, rows in iter_step_views(view, cutoff_times):
            for scores in self._score_blocks(step_view, queries[rows], cutoff_times[rows]):
                yield PastScores(scores, lambda past_view: np.zeros(len(past_view.entities)))

    def _score_blocks(self, view: Graph, queries: Queries, cutoff_times: Array | None) -> Iterator[Scores]:
        windows = np.array([direction.settings.window or np.inf for direction in self.directions])
        for block in split_into_slices(len(queries), _QUERIES_PER_BLOCK):
            block_queries = queries[block]
            block_cutoffs = None if cutoff_times is None else cutoff_times[block]
            rows, links = view.facts.near(block_queries.entity, cutoff_times=block_cutoffs)
            inverse = is_inverse(block_queries.relation)[rows]
            is_in_window = compute_ages(view, links.time) < windows[inverse.astype(int)]
            is_kept = is_in_window & (is_inverse(links.relation) == inverse)
            shape = (len(block_queries), len(view.entities))
            pairs = build_binary_matrix(rows[is_kept], links.other[is_kept], shape)
            yield replace(build_past_scores(pairs).scores, prior=np.zeros(len(view.entities)))
