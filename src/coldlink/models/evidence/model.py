"""The evidence model's implementation of the `Model` interface."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from coldlink.exceptions import InsufficientDataError
from coldlink.graph import Graph, Links, Queries
from coldlink.models.base import Abilities, Explanation, Model, State
from coldlink.models.evidence.attributes import get_attribute_index
from coldlink.models.evidence.explanations import explain_links
from coldlink.models.evidence.factors import list_leading_rows
from coldlink.models.evidence.hazard import predict_window_probabilities
from coldlink.models.evidence.kernels.inputs import TraversalContext
from coldlink.models.evidence.kernels.mlp import Prerankers
from coldlink.models.evidence.kernels.traversal import BLOCK_SIZE, Traverser
from coldlink.models.evidence.options import TraversalOptions
from coldlink.models.evidence.query_blocks import build_answer_scope, build_query_block
from coldlink.models.evidence.scoring import build_scores, score_targets
from coldlink.models.evidence.serialization import (
    deserialize_options,
    deserialize_statistics,
    deserialize_weights,
    load_pretrained_weights,
    serialize_options,
    serialize_statistics,
    serialize_weights,
)
from coldlink.models.evidence.settings import EvidenceSettings
from coldlink.models.evidence.statistics import Statistics, compute_statistics, is_interaction_log
from coldlink.models.evidence.token_ids import convert_truncated_names, list_tokens, renumber_tokens
from coldlink.models.evidence.weights import Weights
from coldlink.task.cutoffs import PastScores, iter_step_views
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.novelty import list_linked_entities
from coldlink.task.scores import Scores
from coldlink.utils.arrays import Array, split_into_slices
from coldlink.utils.threads import map_parallel
lazy from coldlink.models.evidence.training import hazard, ranker, simulation
lazy from coldlink.models.evidence.training.unseen_weight import fit_unseen_weight

_MIN_TRAINING_FACTS = 500
_AUXILIARY_QUERY_DIVISOR = 4


@dataclass(frozen=True, eq=False)
class Evidence(Model[EvidenceSettings]):
    """The default model. The package's docstring describes how it answers a query."""

    settings_type = EvidenceSettings
    abilities = Abilities(
        uses_new_facts=True,
        uses_new_relations=True,
        keeps_to_past=True,
        probabilities=True,
        explains=True,
        link_probabilities=True,
        ranks_unseen=True,
    )

    options: TraversalOptions
    statistics: Statistics
    weights: Weights
    traverser: Traverser = field(default_factory=Traverser, repr=False)
    """Copies of a model share it, and so reuse its workspaces."""
    has_all_tokens: bool = True
    """Whether `statistics` were counted from whole names: see `token_ids.TRUNCATED_NAME_TOKENS`."""
    unseen_weight: float = 1.0
    """See `EvidenceSettings.unseen_weight`."""

    @classmethod
    def fit(cls, graph: Graph, settings: EvidenceSettings, validation: EvaluationSet | None = None) -> Self:
        (model,) = cls.fit_jointly([(graph, settings.names)], settings, validation=validation)
        if settings.unseen_weight is None and validation is not None and validation.ranks_unseen:
            return replace(model, unseen_weight=fit_unseen_weight(model.score, validation))
        return replace(model, unseen_weight=settings.unseen_weight or 1.0)

    @classmethod
    def fit_jointly(
        cls,
        graphs: Sequence[tuple[Graph, bool]],
        settings: EvidenceSettings,
        auxiliary_graphs: Sequence[Graph] = (),
        validation: EvaluationSet | None = None,
    ) -> list[Self]:
        """Return a model for each pair (graph, whether to use its names), with weights trained on them all.

        The `auxiliary_graphs` train only the rankers, each with a fraction of the queries. Only the times of
        `validation` are read, to select the mix of training queries.

        Raises:
            InsufficientDataError: A graph has too few facts to train on.
        """
        fact_count = min(len(graph.facts) for graph, _ in graphs)
        if fact_count < _MIN_TRAINING_FACTS:
            raise InsufficientDataError(
                f"Training needs {_MIN_TRAINING_FACTS} facts, and the graph has {fact_count}."
            )
        graphs = [(graph.compact(), use_names) for graph, use_names in graphs]
        rng = np.random.default_rng(settings.seed)
        traverser = Traverser()
        batches, emergence_batches, all_options = [], [], []
        for index, (graph, use_names) in enumerate([*graphs, *((graph, True) for graph in auxiliary_graphs)]):
            options = settings.build_options(use_names, is_interaction_log(graph))
            all_options.append(options)
            # Before the fact index, so that their peaks do not add up.
            get_attribute_index(graph, use_names, options.encoder)
            query_count = settings.resolve_query_count(len(graph.facts))
            if index >= len(graphs):
                query_count //= _AUXILIARY_QUERY_DIVISOR
            mix = simulation.select_mix(graph, validation)
            graph_batches = simulation.simulate_queries(graph, options, mix, query_count, rng)
            batches += graph_batches.ordinary
            emergence_batches += graph_batches.emergence
        weights = ranker.train_rankers(traverser, batches, settings, rng)
        weights = weights._replace(
            unseen_ranker=ranker.train_unseen_ranker(traverser, emergence_batches, rng)
        )

        models = [
            cls(options, compute_statistics(graph, use_names, options.encoder), weights, traverser)
            for (graph, use_names), options in zip(graphs, all_options, strict=False)
        ]
        return cls.fit_hazards(models, [graph for graph, _ in graphs], settings)

    @classmethod
    def fit_hazards(
        cls, models: Sequence[Self], graphs: Sequence[Graph], settings: EvidenceSettings
    ) -> list[Self]:
        """Return `models` with hazard networks, which take the scores of their rankers as a feature.

        Logs share one network and other graphs another, because pairs persist far longer in the latter.
        """
        rng = np.random.default_rng(settings.seed)
        examples: dict[bool, list[hazard.HazardExamples]] = defaultdict(list)
        for model, graph in zip(models, graphs, strict=True):
            query_count = settings.resolve_query_count(len(graph.facts))
            examples[model.statistics.counts_votes] += hazard.generate_examples(
                graph, model, model.statistics, query_count, rng
            )
        networks = {is_log: hazard.train_hazard_network(parts, rng) for is_log, parts in examples.items()}
        return [
            replace(model, weights=model.weights._replace(hazard=networks[model.statistics.counts_votes]))
            for model in models
        ]

    @classmethod
    def from_pretrained(cls, graph: Graph, settings: EvidenceSettings) -> Self:
        is_log = is_interaction_log(graph)
        options = replace(settings, thorough=False).build_options(settings.names, is_log)
        statistics = compute_statistics(graph.compact(), settings.names, options.encoder)
        weights = load_pretrained_weights(for_log=is_log)
        return cls(options, statistics, weights, unseen_weight=settings.unseen_weight or 1.0)

    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        return self._score_queries(view, queries, None)

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        for step_view, rows in iter_step_views(view, cutoff_times):
            is_shared = cutoff_times[rows.start] == cutoff_times[rows.stop - 1]
            for scores in self._score_queries(
                step_view, queries[rows], None if is_shared else cutoff_times[rows]
            ):
                yield PastScores(scores, lambda past_view: past_view.log_degree_shares)

    def score_links_before(self, view: Graph, links: Links) -> Array:
        scores = np.empty(len(links))
        for step_view, rows in iter_step_views(view, links.time):
            is_shared = links.time[rows.start] == links.time[rows.stop - 1]
            scores[rows] = self.score_absent_links(
                step_view, links[rows], None if is_shared else links.time[rows]
            )
        return scores

    def score_absent_links(self, view: Graph, links: Links, cutoff_times: Array | None = None) -> Array:
        context = self._build_context(view, len(links) if cutoff_times is None else 0)
        block = build_query_block(view, context.statistics, links.to_queries(), cutoff_times)

        def score_block(rows: slice) -> Array:
            targets = links.other[rows]
            with self.traverser.traverse(context, self._prerankers, block.select_rows(rows), targets) as (
                result,
                _,
            ):
                return score_targets(self.weights, result, targets, self.unseen_weight)

        blocks = map_parallel(score_block, split_into_slices(len(links), BLOCK_SIZE))
        return np.concatenate([np.empty(0), *blocks])

    def explain(self, view: Graph, links: Links) -> list[list[Explanation]]:
        context = self._build_context(view, len(set(links.entity.tolist())))
        return explain_links(
            view, links, self.traverser, context, self._prerankers, self.weights.ranker, self.options.encoder
        )

    def predict_link_probability(self, view: Graph, links: Links, scores: Array, within: float) -> Array:
        if self.weights.hazard is None:
            raise InsufficientDataError(
                "The model was fitted on too short a history to predict links within a time window."
            )
        return predict_window_probabilities(self.weights.hazard, view, links, scores, within, self.statistics)

    def adapt_to_erasure(self, original: Graph, erased: Graph) -> Self:
        """Drop the erased entities' factors, and follow the name tokens, which are numbered without them."""
        statistics = self.statistics
        if self.options.use_names and not original.integer_ids:
            original = replace(original, entities=original.entities.compact())
            statistics = renumber_tokens(self._get_statistics(original), list_tokens(original), erased)
        is_kept = ~erased.entities.is_erased[statistics.factor_entities]
        factors = statistics.factors[is_kept]
        statistics = statistics._replace(
            factor_entities=statistics.factor_entities[is_kept],
            factors=factors,
            leading_factor_rows=list_leading_rows(factors),
        )
        return replace(self, statistics=statistics, has_all_tokens=True)

    def recount_statistics(self, view: Graph) -> Self:
        statistics = compute_statistics(view, self.options.use_names, self.options.encoder)
        return replace(self, statistics=statistics, has_all_tokens=True)

    def may_repeat_pairs(self) -> bool:
        return self.statistics.has_repeats

    def count_parameters(self) -> int:
        return self.weights.count_parameters()

    def state(self) -> State:
        statistics, weights = serialize_statistics(self.statistics), serialize_weights(self.weights)
        flags = serialize_options(self.options) | {
            "all_tokens": self.has_all_tokens,
            "unseen_weight": self.unseen_weight,
        }
        return State(statistics.meta | weights.meta | flags, statistics.arrays | weights.arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        statistics, weights = deserialize_statistics(state), deserialize_weights(state)
        return cls(
            deserialize_options(state.meta),
            statistics,
            weights,
            has_all_tokens=state.meta.get("all_tokens", False),
            unseen_weight=state.meta.get("unseen_weight", 1.0),
        )

    @cached_property
    def _prerankers(self) -> Prerankers:
        unseen_ranker = self.weights.unseen_ranker or load_pretrained_weights().unseen_ranker
        return Prerankers(self.weights.preranker, unseen_ranker or self.weights.preranker)

    def _build_context(self, view: Graph, query_count: int) -> TraversalContext:
        statistics = self._get_statistics(view)
        return self.traverser.build_context(view, statistics, self.options, query_count)

    def _get_statistics(self, view: Graph) -> Statistics:
        """Return `statistics`, indexed by the token ids of `view`."""
        if self.has_all_tokens or not self.options.use_names or view.integer_ids:
            return self.statistics
        statistics_by_model = view.entities.stored_cache.setdefault(__name__, WeakKeyDictionary())
        if self not in statistics_by_model:
            statistics_by_model[self] = convert_truncated_names(self.statistics, view)
        return statistics_by_model[self]

    def _score_queries(self, view: Graph, queries: Queries, cutoff_times: Array | None) -> Iterator[Scores]:
        context = self._build_context(view, len(queries) if cutoff_times is None else 0)
        block = build_query_block(view, context.statistics, queries, cutoff_times)
        shared_scope = build_answer_scope(view, queries)

        def score_block(rows: slice) -> Scores:
            scope = shared_scope._replace(
                excluded=list_linked_entities(view, queries[rows], block.cutoff_time[rows])
            )
            with self.traverser.traverse(context, self._prerankers, block.select_rows(rows), -1, scope) as (
                result,
                _,
            ):
                scores = build_scores(self.weights, result, view, self.unseen_weight)
            return replace(scores, excluded=scope.excluded)

        return map_parallel(score_block, split_into_slices(len(queries), BLOCK_SIZE))
