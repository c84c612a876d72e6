"""A walk-forward split whose queries ask for one relation or group, and whose test links are its facts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from coldlink.api.relation_queries import find_relation_ids, join_relations
from coldlink.api.types import Labels
from coldlink.exceptions import InsufficientDataError
from coldlink.graph import Facts, Links, Queries
from coldlink.graph.relation_groups import RelationGroup, to_group_relation
from coldlink.graph.relations import is_inverse, to_directed_relation
from coldlink.task.filters import TrueAnswerFilter
from coldlink.task.forecast_sets import argsort_links
from coldlink.task.scores import Lists
from coldlink.task.walk_forward import WalkForwardSplit
from coldlink.utils.messages import Parameter


def restrict_to_group(split: WalkForwardSplit, relation: Labels) -> GroupSplit:
    """Return `split` for the `relation` argument of a backtest. Only members with training facts are scored.

    Raises:
        ColdlinkError: A name is unknown.
        InsufficientDataError: The relations have no training fact, or no test fact.
    """
    name = str(join_relations(split.graph, relation))
    members = find_relation_ids(split.graph, relation)
    trained_members = members[members < len(split.training_graph.relations)]
    is_tested = np.isin(split.test_facts.relation, members)
    if not (len(trained_members) and is_tested.any()):
        raise InsufficientDataError(
            t"{Parameter('relation', name)} has no fact {'after' if len(trained_members) else 'before'} the "
            t"cutoff: choose another {Parameter('since')}.",
            "relation",
        )
    graph = replace(split.graph, query_groups=(RelationGroup(name, trained_members),))
    return GroupSplit(
        split.training_graph, graph, split.cutoff_time, split.nightly, group_facts=split.test_facts[is_tested]
    )


def get_group_name(split: WalkForwardSplit) -> str | None:
    """Return the group that the queries of `split` ask for, or None if each asks for its fact's relation."""
    return split.graph.query_groups[0].name if isinstance(split, GroupSplit) else None


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupSplit(WalkForwardSplit):
    """Its links keep their own relations. `graph.query_groups` has the group alone."""

    group_facts: Facts
    """The test facts of the group's members."""

    @override
    @cached_property
    def links(self) -> Links:
        links = self.group_facts.to_links()
        return links[argsort_links(_replace_relation(links, 0))]

    @override
    def build_queries(self, links: Links) -> Queries:
        return _replace_relation(links, to_group_relation(0)).to_queries()

    @override
    @cached_property
    def _filter(self) -> TrueAnswerFilter:
        facts = replace(self.group_facts, relation=np.zeros_like(self.group_facts.relation))
        return _GroupAnswerFilter(facts, time_aware=True)


class _GroupAnswerFilter(TrueAnswerFilter):
    """An index of facts that all have the relation 0, in which a link of any relation finds its answers."""

    @override
    def get_answers(self, links: Links) -> Lists:
        return super().get_answers(_replace_relation(links, 0))


def _replace_relation(links: Links, relation_id: int) -> Links:
    """Return `links` with one undirected relation, each in its own direction."""
    relations = to_directed_relation(relation_id, is_inverse(links.relation))
    return replace(links, relation=relations.astype(np.int32))
