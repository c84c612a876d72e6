"""Training queries for new links: which partners will an entity have next that it does not have yet?"""

import numpy as np

from coldlink.graph import ANY_RELATION, Graph, Links
from coldlink.graph.relations import is_inverse, to_directed_relation
from coldlink.graph.time_axis import MAX_TIME
from coldlink.sampling.queries import Period, QueryGroup
from coldlink.utils.arrays import Array, compute_run_positions, count_ids, mark_run_starts

# This many of the next new partners are all correct.
_MAX_ANSWERS = 20
# These bound the links that are read: the earliest ones of some entities of each side.
_MAX_ENTITIES = 4_000
_MAX_LINKS_PER_ENTITY = 400
_INVERSE_SHARE = 0.2
# A query after k times with a new partner has the weight 1 / (k + this offset), unless k is 0.
_POSITION_OFFSET = 1
_FIRST_LINK_WEIGHT = 0.05
# A query that directly follows a link does so by a step or, if times are finer, by this fraction of one.
_IMMEDIATE_DELAY = 1e-5
_ANY_RELATION_SHARE = 0.5


def sample_new_link_queries(graph: Graph, period: Period, size: int, rng: np.random.Generator) -> QueryGroup:
    """Return up to `size` queries, each at a time in `period` before an entity's next new partner."""
    sequences, links = _read_first_links(graph, period, rng)
    rows = np.flatnonzero(mark_run_starts(sequences, links.time))
    positions = compute_run_positions(sequences[rows])
    # A link with a predecessor gives two queries: one directly after that, and one at a random time.
    indices = np.concatenate([np.arange(len(rows)), np.flatnonzero(positions > 0)])
    is_immediate = np.arange(len(indices)) >= len(rows)
    rows, positions = rows[indices], positions[indices]
    previous_times = np.where(positions > 0, links.time[rows - 1], np.inf)
    times = _sample_times(graph, previous_times, links.time[rows], is_immediate, rng)
    # The answers may follow the period. Otherwise short gaps, in which trends persist, would be favored.
    (eligible,) = ((times >= period.step_times[0]) & (times <= period.facts.time[-1])).nonzero()
    weights = np.where(positions > 0, 1 / (positions + _POSITION_OFFSET), _FIRST_LINK_WEIGHT)[eligible]
    indices = eligible[_sample_by_direction(weights, is_inverse(links.relation[rows[eligible]]), size, rng)]
    rows, times = rows[indices], times[indices]

    has_any_relation = (rng.random(len(rows)) < _ANY_RELATION_SHARE) & (
        np.count_nonzero(graph.relation_counts) > 1
    )
    relations = links.relation[rows]
    answer_rows = rows[:, None] + np.arange(_MAX_ANSWERS)
    is_answer = np.append(sequences, -1).take(answer_rows, mode="clip") == sequences[rows, None]
    is_answer &= has_any_relation[:, None] | (
        links.relation.take(answer_rows, mode="clip") == relations[:, None]
    )
    answers = np.where(is_answer, links.other.take(answer_rows, mode="clip"), -1)
    relations = np.where(
        has_any_relation, to_directed_relation(ANY_RELATION, is_inverse(relations)), relations
    )
    first_links = Links(links.entity[rows], relations, times, links.other[rows])
    return QueryGroup.from_links(first_links, times)._replace(new_answers=answers)


def _sample_by_direction(
    weights: Array, asks_for_subject: Array, size: int, rng: np.random.Generator
) -> Array:
    """Return up to `size` distinct indices, drawn by `weights`, and `_INVERSE_SHARE` of them for subjects."""
    order = np.argsort(rng.exponential(size=len(weights)) / weights)
    forward, inverse = order[~asks_for_subject[order]], order[asks_for_subject[order]]
    inverse = inverse[: int(_INVERSE_SHARE * size)]
    return np.concatenate([forward[: size - len(inverse)], inverse])


def _read_first_links(graph: Graph, period: Period, rng: np.random.Generator) -> tuple[Array, Links]:
    """Return the first link with each partner, for each sequence: an entity of `period` in one direction.

    Returns:
        The index of each link's sequence, and the links. They are sorted by that index and by time.
    """
    subjects, objects = (
        rng.permutation(np.flatnonzero(count_ids(side)))[:_MAX_ENTITIES]
        for side in (period.facts.subject, period.facts.object)
    )
    sequences, links = graph.facts.near(np.concatenate([subjects, objects]), -MAX_TIME, _MAX_LINKS_PER_ENTITY)
    rows = np.flatnonzero(
        (is_inverse(links.relation) == (sequences >= len(subjects))) & (links.other != links.entity)
    )
    _, first_indices = np.unique(sequences[rows] << 32 | links.other[rows], return_index=True)
    rows = rng.permutation(rows[first_indices])  # Simultaneous links get a random order.
    rows = rows[np.lexsort((links.time[rows], sequences[rows]))]
    return sequences[rows], links[rows]


def _sample_times(
    graph: Graph, previous_times: Array, next_times: Array, is_immediate: Array, rng: np.random.Generator
) -> Array:
    """Return times after `previous_times`, which are infinite where there is none, and up to `next_times`."""
    delay = graph.axis.step * (_IMMEDIATE_DELAY if graph.axis.binned else 1)
    earliest_times = np.minimum(previous_times + delay, next_times)
    shares = rng.random(len(next_times)) if graph.axis.binned else 1
    return np.where(is_immediate, earliest_times, next_times - (1 - shares) * (next_times - earliest_times))
