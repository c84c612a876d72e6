"""The probability that a link occurs at least once within a time window.

An answer's probability says which entity a fact would go to, not whether there will be a fact. A small
network therefore combines it with the past activity of the query entity and of the pair. It predicts the
cumulative hazard H as a transient term, which continues the last few steps and fades, plus a base term. The
probability is 1 - exp(-H). Both terms grow with the window, so a longer window is never less likely.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldlink.graph import Graph, Links
from coldlink.graph.relations import to_base_relation
from coldlink.models.evidence.statistics import Statistics
from coldlink.models.evidence.timeline import close_outages, get_timeline
from coldlink.task.windows import RECENT_STEPS, match_relations
from coldlink.utils.arrays import Array, mark_run_starts, split_into_slices, take_or_default

NEWCOMER_COLUMN = -1
"""The feature that is nonzero if the query entity was first seen recently."""

_MAX_HISTORY_FACTS = 300
# The decay times of the counts of past facts, and the gap that stands for "no past fact", in time units.
_DECAY_TIMES = (1.5, 8, 40, 300)
_MAX_IDLE_TIME = 10.0 * _DECAY_TIMES[-1]
# The exponent of the base term is below 1, because a pair that is inactive so far has more likely stopped.
BASE_EXPONENT = 0.7
MIN_LOG_RATE, MAX_LOG_RATE = -25, 5
# Bounds the memory for the histories of many links.
_BLOCK_SIZE = 2_000

# These bring the features into similar ranges.
_LOG_OFFSET = 0.05
_MIN_SCORE = -16
_RELATION_SHARE_SCALE = 100
_RECENT_DEGREE_SCALE = 10
_FEATURE_DIVISOR = 2


class HazardNetwork(NamedTuple):
    """One hidden ReLU layer and a skip connection."""

    hidden_weights: Array
    """[features, hidden units]."""
    hidden_bias: Array
    output_weights: Array
    """[hidden units, 2]. The outputs are the logarithms of the transient rate and of the base rate."""
    output_bias: Array
    skip_weights: Array
    """[features, 2]."""


def predict_window_probabilities(
    network: HazardNetwork, view: Graph, links: Links, scores: Array, within: float, statistics: Statistics
) -> Array:
    """Return the probability that each link occurs in the window of length `within` from its time."""
    hazards = np.empty(len(links))
    for rows in split_into_slices(len(links), _BLOCK_SIZE):
        features = compute_hazard_features(view, links[rows], scores[rows], statistics)
        hazards[rows] = compute_cumulative_hazard(network, features, within / statistics.time_unit)[:, 0]
    return -np.expm1(-hazards)


def compute_cumulative_hazard(
    network: HazardNetwork, features: Array, window_lengths: Array | float
) -> Array:
    """Return the cumulative hazard [links, windows].

    Args:
        network: The weights.
        features: [links, features].
        window_lengths: In time units: a scalar, or [links, windows].
    """
    hidden = (_multiply_matrices(features, network.hidden_weights) + network.hidden_bias).clip(min=0)
    log_rates = (
        _multiply_matrices(hidden, network.output_weights)
        + _multiply_matrices(features, network.skip_weights)
        + network.output_bias
    )
    rates = np.exp(log_rates.clip(MIN_LOG_RATE, MAX_LOG_RATE))
    transient_rate, base_rate = rates[:, :1], rates[:, 1:]
    return transient_rate * np.log1p(window_lengths) + base_rate * window_lengths**BASE_EXPONENT


def compute_hazard_features(view: Graph, links: Links, scores: Array, statistics: Statistics) -> Array:
    """Return the features [links, features], from the links' `scores` and their sources' earlier facts.

    A window that starts after the data ends is predicted as if it started at that end.
    """
    time_unit = statistics.time_unit
    timeline = get_timeline(view, statistics.max_idle_time)
    links = replace(links, time=timeline.limit_times(links.time, 0, len(timeline.steps), timeline.horizon))
    link_indices, history = view.facts.near(links.entity, links.time, _MAX_HISTORY_FACTS)
    is_earlier = history.time < links.time[link_indices]
    link_indices, history = link_indices[is_earlier], history[is_earlier]
    link_times, history_times = (
        close_outages(timeline.outages, times) for times in (links.time, history.time)
    )
    gaps = (link_times[link_indices] - history_times) / time_unit

    decayed_counts = _count_decayed_facts(links, link_indices, history, gaps)
    age = np.zeros(len(links))
    np.maximum.at(age, link_indices, gaps)
    idle_time = np.full(len(links), _MAX_IDLE_TIME)
    np.minimum.at(idle_time, link_indices, gaps)
    degree = view.facts.count_links(links.entity)
    fact_count = len(view.facts)
    relation_count = take_or_default(view.relation_counts, to_base_relation(links.relation), fact_count)
    relation_share = relation_count / max(fact_count, 1)
    magnitudes = [*decayed_counts, age, idle_time, degree, _RELATION_SHARE_SCALE * relation_share]

    recent_degree = _RECENT_DEGREE_SCALE * degree * _compute_recent_share(view, timeline.outages, time_unit)
    log_recent_degree = np.log(recent_degree + _LOG_OFFSET)
    is_newcomer = (age <= RECENT_STEPS + 0.5) & (degree < _MAX_HISTORY_FACTS)
    has_no_relation = links.relation < 0
    columns = [
        np.log(np.stack(magnitudes, axis=1) + _LOG_OFFSET),
        log_recent_degree,
        scores.clip(_MIN_SCORE),
        np.exp(scores),
        has_no_relation,
        is_newcomer * log_recent_degree,
        is_newcomer * _FEATURE_DIVISOR,
    ]
    return np.column_stack(columns).astype(np.float64, copy=False) / _FEATURE_DIVISOR


def _count_decayed_facts(links: Links, link_indices: Array, history: Links, gaps: Array) -> list[Array]:
    """Return a count [links] for each of five subsets of `history`, and each of `_DECAY_TIMES`.

    Row i of `history` precedes link `link_indices[i]` by `gaps[i]` time units.
    """
    is_any = np.ones(len(history), bool)
    is_first_of_step = mark_run_starts(link_indices, np.floor(gaps))
    has_relation = match_relations(history.relation, links.relation[link_indices])
    has_target = history.other == links.other[link_indices]
    decays = [np.exp(-gaps / decay_time) for decay_time in _DECAY_TIMES]
    return [
        np.bincount(link_indices[subset], decay[subset], len(links))
        for subset in (is_any, is_first_of_step, has_relation, has_target, has_target & has_relation)
        for decay in decays
    ]


def _compute_recent_share(view: Graph, outages: Array, time_unit: float) -> float:
    """Return the last few steps' share of all facts. One fact predicts less in a long history."""
    if not len(view.facts):
        return 0.0
    start_time = view.now - RECENT_STEPS * time_unit
    for end_time, length in outages[::-1]:
        start_time -= length * (start_time < end_time <= view.now)
    return 1 - len(view.facts.slice_before(start_time)) / len(view.facts)


def _multiply_matrices(left: Array, right: Array) -> Array:
    """Return `left @ right` without BLAS, with which the result of a row would depend on its batch."""
    return (left[:, :, None] * right).sum(1)
