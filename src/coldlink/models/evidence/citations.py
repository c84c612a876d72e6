"""The facts that support the answers of one query, for each kind of evidence, best first."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from coldlink.graph import Graph, Links
from coldlink.graph.lookup import ALL_RELATIONS
from coldlink.graph.relations import invert_relation
from coldlink.models.evidence.kernels.inputs import TraversalContext
from coldlink.models.evidence.kernels.workspace import Workspace
from coldlink.models.evidence.schema import AFFINITY, CONTEXT_SET, VOTE_KINDS
from coldlink.utils.arrays import Array

# More than an explanation cites, since it skips those that another has cited.
_MAX_ACTIVITY_FACTS = 9
# Among the answer's neighbors, a partner of the query entity is cited before an entity two hops from it.
_PARTNER_WEIGHT = 10


@dataclass(frozen=True, eq=False)
class CitationFinder:
    """Reads the traversal of one query. What several answers need is computed once, for all of them."""

    view: Graph
    context: TraversalContext
    workspace: Workspace
    """As the traversal left it."""
    links: Links
    """The query, with each of its answers."""
    horizon: float
    _links_by_attribute: dict[tuple[int, bool], Links] = field(default_factory=dict)

    @cached_property
    def partners(self) -> list[int]:
        """The distinct entities in the query entity's facts."""
        return list(set(self._context_targets[: self._fact_offsets[1]].tolist()))

    def find_context_links(self, kind: str, answer: int) -> Links:
        """Return the facts that lead from the context set `kind` to `answer`."""
        members = self.workspace.context_entities
        (fact_indices,) = (self._context_targets == answer).nonzero()
        member_indices = self._member_indices[fact_indices]
        set_weights = members.weights[member_indices, getattr(CONTEXT_SET, kind)]
        weights = set_weights * members.fact_weights[fact_indices] / self._fact_count_roots[member_indices]
        return self._get_context_links(fact_indices[_argsort_nonzero(weights)])

    def find_vote_links(self, kind: str, answer: int) -> Links:
        """Return, for each voter, the fact by which it gave `answer` most votes of `kind`."""
        citations = self.workspace.citations
        (rows,) = (citations.facts["other"][: citations.size[0]] == answer).nonzero()
        order = rows[_argsort_nonzero(citations.votes[rows][:, VOTE_KINDS[kind]].sum(axis=1))]
        order = order[np.sort(np.unique(citations.sources[order], return_index=True)[1])]
        return _build_links(citations.sources[order], citations.facts[order])

    def find_attribute_links(self, attribute: int, own_facts_only: bool) -> Links:
        """Return the facts of the context entities whose target has `attribute` and is no query entity."""
        key = attribute, own_facts_only
        if key not in self._links_by_attribute:
            has_attribute = np.zeros(len(self.view.entities), bool)
            has_attribute[self.context.attributes.list_entities(attribute)] = True
            has_attribute[self.links.entity[0]] = False
            targets = self._context_targets[: self._fact_offsets[1 if own_facts_only else -1]]
            (fact_indices,) = has_attribute.take(targets).nonzero()
            order = (-self._total_fact_weights[fact_indices]).argsort(kind="stable")
            self._links_by_attribute[key] = self._get_context_links(fact_indices[order])
        return self._links_by_attribute[key]

    @cached_property
    def neighbor_links(self) -> list[tuple[Links, bool]]:
        """For each answer: its facts with entities near the query entity, and whether one is a partner."""
        pool = self.workspace.pool
        indices, links = self.view.facts.near(
            self.links.other, self._reference_time, self.context.limits.neighbor_facts
        )
        pool_indices = pool.positions[links.other] - 1
        is_counted = pool_indices > 0  # In the pool, and not the query entity.
        affinity = pool.affinity[pool_indices] * is_counted[:, None]
        indirect = affinity[:, [AFFINITY.peer, AFFINITY.recent_two_hop, AFFINITY.shared_homophily]]
        weights = _PARTNER_WEIGHT * affinity[:, AFFINITY.partner] + indirect.sum(axis=1)
        has_partner = np.bincount(indices, affinity[:, AFFINITY.partner], len(self.links)) > 0
        order = np.lexsort((abs(links.time - self._reference_time), -weights, indices))
        order = order[weights[order] > 0]
        return list(zip(self._split_by_answer(indices[order], links[order]), has_partner, strict=True))

    @cached_property
    def activity(self) -> list[tuple[Links, int, int]]:
        """For each answer: its nearest facts, its number of facts, and that of its facts in this role."""
        facts, answers = self.view.facts, self.links.other
        role = invert_relation(int(self.links.relation[0]))
        role_counts = facts.count_links(answers, role) if role >= 0 else np.zeros(len(answers), np.int64)
        relations = np.where(role_counts > 0, role, ALL_RELATIONS)
        indices, links = facts.near(answers, self._reference_time, _MAX_ACTIVITY_FACTS, relations)
        order = np.lexsort((abs(links.time - self._reference_time), indices))
        counts = facts.count_links(answers).tolist(), role_counts.tolist()
        return list(zip(self._split_by_answer(indices, links[order]), *counts, strict=True))

    def _split_by_answer(self, sorted_indices: Array, links: Links) -> list[Links]:
        offsets = sorted_indices.searchsorted(np.arange(len(self.links) + 1)).tolist()
        return [links[start:stop] for start, stop in pairwise(offsets)]

    def _get_context_links(self, fact_indices: Array) -> Links:
        members = self.workspace.context_entities
        sources = self.workspace.pool.entities[members.pool_indices[self._member_indices[fact_indices]]]
        return _build_links(sources, members.facts.take(fact_indices))

    @property
    def _reference_time(self) -> float:
        return min(float(self.links.time[0]), self.horizon)

    @cached_property
    def _fact_offsets(self) -> Array:
        members = self.workspace.context_entities
        return members.fact_offsets[: members.size[0] + 1]

    @cached_property
    def _fact_count_roots(self) -> Array:
        return np.sqrt(np.diff(self._fact_offsets))

    @cached_property
    def _context_targets(self) -> Array:
        """[context facts]: a contiguous copy, which is several times faster to scan."""
        return self.workspace.context_entities.facts["other"][: self._fact_offsets[-1]].copy()

    @cached_property
    def _member_indices(self) -> Array:
        """[context facts]: the index of each fact's context entity."""
        return np.arange(len(self._fact_offsets) - 1).repeat(np.diff(self._fact_offsets))

    @cached_property
    def _total_fact_weights(self) -> Array:
        """[context facts]: each fact's weight over all context sets."""
        members = self.workspace.context_entities
        member_weights = members.weights[: members.size[0]].sum(axis=1)
        return member_weights[self._member_indices] * members.fact_weights[: self._fact_offsets[-1]]


def _argsort_nonzero(weights: Array) -> Array:
    """Return the indices of the positive ones of the non-negative `weights`, by descending weight."""
    return (-weights).argsort(kind="stable")[: np.count_nonzero(weights)]


def _build_links(sources: Array, entries: Array) -> Links:
    return Links(sources, entries["relation"], entries["time"], entries["other"])
