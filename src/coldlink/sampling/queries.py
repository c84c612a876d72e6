"""Self-supervised training queries, sampled from a graph's own facts.

A *completion* query has a masked fact as its answer, and sees facts of all times. A *forecast* query sees
only the facts before a cutoff.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from coldlink.graph import Facts, Graph, Links
from coldlink.utils.arrays import Array, compute_offsets, compute_run_positions, sort_indices

# Completion. An entity up to this degree, or the median degree, may be simulated as a newcomer.
_MAX_NEWCOMER_DEGREE = 60
# At most this fraction of them is in one sample, so that the masked graph resembles the whole.
_MAX_NEWCOMER_FRACTION = 1 / 16
_MAX_QUERIES_PER_NEWCOMER = 20
# A newcomer's number of visible facts is drawn uniformly from these.
_SUPPORT_SIZES = (0, 1, 1, 1, 1, 2, 3, 3, 3, 5, 8)
# The number of queries from random facts, for each query of a newcomer.
_RANDOM_QUERY_RATIO = 0.1

# Forecasting.
_MAX_STEPS_PER_PERIOD = 100
# With this probability a step is forecast from an earlier cutoff, at a geometric distance in steps.
_EARLY_CUTOFF_PROBABILITY = 0.1
_EARLY_CUTOFF_GEOMETRIC_P = 0.15
# Pairs (maximum degree, sampling weight) that oversample newcomers. Other entities have the weight 1.
_DEGREE_WEIGHTS = ((3, 4.0), (10, 2.0))
# Live queries are selected by degree from this many times as many links.
_LIVE_OVERSAMPLING = 4
_MAX_INSPECTED_LINKS = 400_000


class QueryGroup(NamedTuple):
    """Links to predict, each from the facts before its cutoff time."""

    links: Links
    cutoff_times: Array
    weights: Array
    """The factor of each query's loss."""
    new_answers: Array | None = None
    """For queries that ask for new links: [queries, answers], which are all correct. It is padded with -1."""

    @classmethod
    def from_links(cls, links: Links, cutoff_times: Array | float, weight: float = 1.0) -> QueryGroup:
        return cls(links, np.full(len(links), cutoff_times), np.full(len(links), weight))

    def select_rows(self, rows: Array | slice) -> QueryGroup:
        new_answers = None if self.new_answers is None else self.new_answers[rows]
        return QueryGroup(self.links[rows], self.cutoff_times[rows], self.weights[rows], new_answers)


class Period(NamedTuple):
    """Consecutive steps of a graph's history, with their facts in time order."""

    step_times: Array
    offsets: Array
    """[steps + 1]: each step's segment of `facts`."""
    facts: Facts


def split_into_periods(graph: Graph, shares: Sequence[float]) -> Iterator[Period]:
    """Yield the periods between `shares`, ascending fractions of the facts, that have a step."""
    facts = graph.facts.get_visible()
    step_times, fact_counts = graph.facts.count_per_step(graph.axis)
    offsets = compute_offsets(fact_counts)
    # The first step has no earlier fact to forecast from.
    boundaries = np.searchsorted(offsets[:-1], np.array(shares) * len(facts)).clip(min=1)
    for start, stop in pairwise(boundaries):
        if start < stop:
            period_offsets = offsets[start : stop + 1] - offsets[start]
            yield Period(step_times[start:stop], period_offsets, facts[offsets[start] : offsets[stop]])


def sample_completion_queries(graph: Graph, size: int, rng: np.random.Generator) -> tuple[Graph, QueryGroup]:
    """Return a view with all but a few facts of some low-degree entities masked, and about `size` queries.

    Some random facts are masked and queried too.
    """
    newcomers = _sample_newcomers(graph, size, rng)
    masked_links, query_links = _sample_masked_links(graph, newcomers, rng)

    facts = graph.facts.get_visible()
    random_fact_count = 1 + int(_RANDOM_QUERY_RATIO * len(query_links) / 2)  # A fact gives two queries.
    random_facts = facts[rng.integers(len(facts), size=random_fact_count)]
    view = graph.mask_facts(masked_links.to_facts().concatenate(random_facts))
    return view, QueryGroup.from_links(query_links.concatenate(random_facts.to_links()), np.inf)


def sample_step_queries(
    graph: Graph, period: Period, size: int, rng: np.random.Generator
) -> list[QueryGroup]:
    """Return about `size` queries, each cut off at the start of its step or, for some, of an earlier one."""
    fact_counts = np.diff(period.offsets)
    steps = _sample_steps(fact_counts, rng)
    sampling_rate = size / (2 * fact_counts[steps].sum())
    groups = []
    for step in steps:
        cutoff_time = period.step_times[max(0, step - _sample_cutoff_distance(rng))]
        links = period.facts[period.offsets[step] : period.offsets[step + 1]].to_links()
        groups.append(_favor_newcomers(graph, QueryGroup.from_links(links, cutoff_time), sampling_rate, rng))
    return groups


def sample_live_queries(graph: Graph, period: Period, size: int, rng: np.random.Generator) -> QueryGroup:
    """Return about `size` queries, each cut off at its own time."""
    links = _sample_links(period, _LIVE_OVERSAMPLING * size, rng)
    return _favor_newcomers(graph, QueryGroup.from_links(links, links.time), size / len(links), rng)


def sample_emergence_queries(graph: Graph, period: Period, size: int, rng: np.random.Generator) -> QueryGroup:
    """Return up to `size` queries, of which half have an answer without an earlier fact if so many do.

    Their weights restore the proportion of the two kinds.
    """
    links = _sample_links(period, _MAX_INSPECTED_LINKS, rng)
    is_unseen = graph.facts.count_links(links.other, cutoff_times=links.time) == 0
    weights = np.zeros(len(links))
    for rows in (np.flatnonzero(is_unseen), np.flatnonzero(~is_unseen)):
        weights[rng.permutation(rows)[: size // 2]] = max(len(rows) / (size // 2), 1)
    return QueryGroup(links, links.time, weights).select_rows(weights > 0)


def _sample_links(period: Period, max_count: int, rng: np.random.Generator) -> Links:
    """Return both links of random, distinct facts of `period`."""
    fact_count = len(period.facts)
    return period.facts[rng.choice(fact_count, min(max_count // 2 + 1, fact_count), replace=False)].to_links()


def _sample_newcomers(graph: Graph, query_count: int, rng: np.random.Generator) -> Array:
    """Return random low-degree entities that have about `query_count` queries in total, or fewer."""
    degrees = graph.degrees
    max_degree = max(_MAX_NEWCOMER_DEGREE, np.median(degrees[degrees > 0]))
    eligible = rng.permutation(np.flatnonzero((degrees > 0) & (degrees <= max_degree)))
    entities = eligible[: int(np.ceil(_MAX_NEWCOMER_FRACTION * len(eligible)))]
    cumulative_queries = np.cumsum(np.minimum(degrees[entities], _MAX_QUERIES_PER_NEWCOMER))
    return entities[: 1 + np.searchsorted(cumulative_queries, query_count)]


def _sample_masked_links(graph: Graph, newcomers: Array, rng: np.random.Generator) -> tuple[Links, Links]:
    """Return the links of `newcomers` outside a random support set, and those of them that are queried."""
    rows, links = graph.facts.near(newcomers)
    # A stable sort of a permutation shuffles the links within each row.
    permutation = rng.permutation(len(rows))
    links = links[permutation[sort_indices(rows[permutation])]]
    positions = compute_run_positions(rows)
    support_sizes = rng.choice(_SUPPORT_SIZES, len(newcomers))[rows]
    is_masked = positions >= support_sizes
    is_query = is_masked & (positions < support_sizes + _MAX_QUERIES_PER_NEWCOMER)
    return links[is_masked], links[is_query]


def _sample_steps(fact_counts: Array, rng: np.random.Generator) -> Array:
    """Return sorted, distinct indices into `fact_counts`, drawn in proportion to the counts."""
    sample_size = min(len(fact_counts), _MAX_STEPS_PER_PERIOD)
    return np.sort(
        rng.choice(len(fact_counts), sample_size, replace=False, p=fact_counts / fact_counts.sum())
    )


def _sample_cutoff_distance(rng: np.random.Generator) -> int:
    """Return the number of steps by which a cutoff precedes its queries' step."""
    return rng.geometric(_EARLY_CUTOFF_GEOMETRIC_P) if rng.random() < _EARLY_CUTOFF_PROBABILITY else 0


def _favor_newcomers(
    graph: Graph, group: QueryGroup, sampling_rate: float, rng: np.random.Generator
) -> QueryGroup:
    """Keep about `sampling_rate` of `group`, and favor entities with few facts before their cutoff time."""
    degrees = graph.facts.count_links(group.links.entity, cutoff_times=group.cutoff_times)
    weights = np.select(
        [degrees <= max_degree for max_degree, _ in _DEGREE_WEIGHTS],
        [weight for _, weight in _DEGREE_WEIGHTS],
        default=1.0,
    )
    return group.select_rows(rng.random(len(weights)) < sampling_rate * weights / weights.mean())
