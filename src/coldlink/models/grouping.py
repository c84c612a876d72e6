"""Answering queries for a group of relations with a model that scores one relation at a time.

A group's answers are a mixture: P(answer | group) is the sum over its members of P(member | group) times
P(answer | member). The weights are the query entity's own relation frequencies. Only the members with the
largest weights are scored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from coldlink.graph import ANY_RELATION, Graph, Links, Queries
from coldlink.graph.relation_groups import to_group_index
from coldlink.graph.relations import is_inverse, to_directed_relation
from coldlink.models.base import Explanation, Model
from coldlink.models.link_probability import compute_link_probabilities
from coldlink.task.cutoffs import PastScores, score_links_on_views, score_on_views
from coldlink.task.mixtures import mix_link_scores, mix_scores
from coldlink.task.pairs import iter_masked_views
from coldlink.task.relations import MAX_SCORED_MEMBERS, compute_member_weights, predict_relations
from coldlink.task.scores import Scores
from coldlink.utils.arrays import Array, split_into_slices

# These bound the member queries whose scores are held at once, and the scores of a model with dense ones.
_MAX_BLOCK_MEMBERS = 1_024
_MAX_BLOCK_SCORES = 8_000_000


def wrap_model_for_groups(model: Model[Any], view: Graph) -> Model[Any]:
    """Return a model that also answers queries for `view.query_groups`, and others as `model` does.

    Its link probabilities are those of `compute_link_probabilities`, with or without a group.
    """
    return cast(Model[Any], (_GroupModel if view.query_groups else _ConsistentModel)(model))


class _MemberQueries(NamedTuple):
    rows: Array
    """The index of the original query, ascending."""
    queries: Queries
    weights: Array


@dataclass(frozen=True, eq=False)
class _ConsistentModel:
    model: Model[Any]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def predict_link_probability(self, view: Graph, links: Links, scores: Array, within: float) -> Array:
        """Return `compute_link_probabilities`, which does not depend on the query that gave `scores`."""
        return compute_link_probabilities(self.model, view, links, within)


class _GroupModel(_ConsistentModel):
    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        queries = replace(queries, relation=_simplify_groups(view, queries.relation))
        if (to_group_index(queries.relation) < 0).all():
            # A simplified group may exclude other entities than the group that the caller asked for.
            yield from (replace(scores, excluded=None) for scores in self.model.score(view, queries))
            return
        max_members = _MAX_BLOCK_MEMBERS
        if not self.model.abilities.probabilities:  # The evidence model's lists are short.
            max_members = min(max_members, _MAX_BLOCK_SCORES // len(view.entities))
        for rows in _split_into_blocks(view, len(queries), max_members):
            members = _expand_groups(view, queries[rows])
            yield mix_scores(list(self.model.score(view, members.queries)), members.rows, members.weights)

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        copy_facts = not self.model.abilities.keeps_to_past
        return score_on_views(self.score, view, queries, cutoff_times, copy_facts=copy_facts)

    def score_links(self, view: Graph, links: Links) -> Array:
        is_group = to_group_index(links.relation) >= 0
        scores = np.empty(len(links))
        scores[~is_group] = self.model.score_links(view, links[~is_group])
        group_rows = np.flatnonzero(is_group)
        for masked_view, rows in iter_masked_views(view, links[group_rows]):
            scores[group_rows[rows]] = self._score_group_links(masked_view, view, links[group_rows[rows]])
        return scores

    def score_links_before(self, view: Graph, links: Links) -> Array:
        return score_links_on_views(self.score_links, view, links)

    def explain(self, view: Graph, links: Links) -> list[list[Explanation]]:
        """Explain a group's link as a link of its likeliest member."""
        links = replace(links, relation=_simplify_groups(view, links.relation))
        return self.model.explain(view, _select_likeliest_members(view, links))

    def _score_group_links(self, masked_view: Graph, view: Graph, links: Links) -> Array:
        model_view = masked_view if self.model.abilities.uses_new_facts else view
        links = replace(links, relation=_simplify_groups(masked_view, links.relation))
        scores = np.empty(len(links))
        for rows in _split_into_blocks(view, len(links), _MAX_BLOCK_MEMBERS):
            members = _expand_groups(masked_view, links[rows].to_queries())
            member_links = members.queries.to_links(links.other[rows][members.rows])
            member_scores = self.model.score_absent_links(model_view, member_links)
            scores[rows] = mix_link_scores(member_scores, members.rows, members.weights)
        return scores


def _split_into_blocks(view: Graph, query_count: int, max_members: int) -> list[slice]:
    max_group_size = min(max(len(group.members) for group in view.query_groups), MAX_SCORED_MEMBERS)
    return split_into_slices(query_count, max(1, max_members // max_group_size))


def _simplify_groups(view: Graph, relations: Array) -> Array:
    """Replace a group of one relation with that relation, and a group of all with `ANY_RELATION`."""
    relations = relations.copy()
    group_indices = to_group_index(relations)
    for index in np.unique(group_indices[group_indices >= 0]):
        members = view.query_groups[index].members
        if len(members) == 1 or view.relation_counts[members].sum() == len(view.facts):
            rows = group_indices == index
            relation = members[0] if len(members) == 1 else ANY_RELATION
            relations[rows] = to_directed_relation(relation, is_inverse(relations[rows]))
    return relations


def _expand_groups(view: Graph, queries: Queries) -> _MemberQueries:
    """Return a query for each member of each group. Any other query is its own only member."""
    is_group = to_group_index(queries.relation) >= 0
    group_rows, plain_rows = np.flatnonzero(is_group), np.flatnonzero(~is_group)
    indices, member_relations, member_weights = compute_member_weights(view, queries[group_rows])
    rows = np.concatenate([plain_rows, group_rows[indices]])
    relations = np.concatenate([queries.relation[plain_rows], member_relations]).astype(np.int32)
    weights = np.concatenate([np.ones(len(plain_rows)), member_weights])
    order = np.argsort(rows, kind="stable")
    return _MemberQueries(
        rows[order], replace(queries[rows[order]], relation=relations[order]), weights[order]
    )


def _select_likeliest_members(view: Graph, links: Links) -> Links:
    is_group = to_group_index(links.relation) >= 0
    relations = links.relation.copy()
    relations[is_group] = predict_relations(view, links[is_group])
    return replace(links, relation=relations)
