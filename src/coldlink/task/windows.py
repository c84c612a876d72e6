"""Forecasts over a time window: the queries at its start, and the links that occur within it."""

import numpy as np

from coldlink.graph import ANY_RELATION, Facts, Graph, Links, Queries
from coldlink.graph.relations import is_inverse, to_directed_relation
from coldlink.utils.arrays import Array, find_matches, take_or_default

RECENT_STEPS = 7
"""An entity is a newcomer for this many steps after its first fact: a week, on daily data."""


def get_recent_start(view: Graph, time: float) -> float:
    """Return the earliest first-seen time of an entity that is a newcomer at `time`."""
    nominal_start = time - RECENT_STEPS * view.axis.step
    if view.axis.binned:
        return nominal_start
    # Months vary in length, so prefer an actual time within half a step.
    times, _ = view.facts.count_per_step()
    nearby_times = times[np.abs(times - nominal_start) < view.axis.step / 2]
    return float(nearby_times[0]) if len(nearby_times) else nominal_start


def mark_first_seen_since(view: Graph, since: float) -> Array:
    """Return a mask of the entities whose first visible fact is at or after `since`."""
    return (view.degrees > 0) & (view.slice_before(since).degrees == 0)


def build_window_queries(view: Graph, entities: Array, time: float) -> Queries:
    """Return two queries at `time` for each entity that has a fact in `view`, which ends before `time`.

    The first half has the directed relation of each entity's latest link. The second half has any relation,
    in the same direction.
    """
    _, latest_links = view.facts.near(entities, time, most=1)
    is_from_object = is_inverse(latest_links.relation).astype(np.int32)
    relations = np.concatenate([latest_links.relation, to_directed_relation(ANY_RELATION, is_from_object)])
    return Queries(np.tile(latest_links.entity, 2), relations, np.full(len(relations), time))


def find_first_times(links: Links, window: Facts) -> Array:
    """Return for each link the time of the first fact in `window` that matches it, or infinity.

    A fact matches if it has the link's two entities, and its relation passes `match_relations`.
    """
    is_linked_entity = np.bincount(np.concatenate([links.entity, links.other])) > 0

    def mark_linked(facts: Facts) -> Array:
        is_linked_subject = take_or_default(is_linked_entity, facts.subject, False)
        return is_linked_subject & take_or_default(is_linked_entity, facts.object, False)

    observed = window.filter_rows(mark_linked).to_links()

    pair_keys = _pack_entity_pairs(links)
    order = np.argsort(pair_keys)
    observed_rows, positions = find_matches(pair_keys[order], _pack_entity_pairs(observed))
    link_rows = order[positions]
    is_match = match_relations(observed.relation[observed_rows], links.relation[link_rows])

    first_times = np.full(len(links), np.inf)
    np.minimum.at(first_times, link_rows[is_match], observed.time[observed_rows[is_match]])
    return first_times


def match_relations(relation: Array, query_relation: Array) -> Array:
    """Return where `relation` equals `query_relation` or, if that is any relation, has its direction."""
    has_same_direction = is_inverse(relation) == is_inverse(query_relation)
    return np.where(query_relation < 0, has_same_direction, relation == query_relation)


def _pack_entity_pairs(links: Links) -> Array:
    return links.entity.astype(np.int64) << 32 | links.other
