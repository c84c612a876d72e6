"""Training of the hazard network on what followed past cutoff times, inactive entities included."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from coldlink.graph import Facts, Graph, Queries
from coldlink.models.base import Model
from coldlink.models.evidence.hazard import (
    BASE_EXPONENT,
    MAX_LOG_RATE,
    MIN_LOG_RATE,
    NEWCOMER_COLUMN,
    HazardNetwork,
    compute_hazard_features,
)
from coldlink.models.evidence.statistics import Statistics
from coldlink.models.evidence.training.layers import (
    RELU,
    initialize_weights,
    propagate_backward,
    propagate_forward,
)
from coldlink.models.evidence.training.optimizer import AdamW
from coldlink.models.link_probability import look_up_scores, reverse_links
from coldlink.task import windows
from coldlink.task.ranking import predict_top_k
from coldlink.utils.arrays import Array, compute_offsets
from coldlink.utils.threads import use_single_blas_thread

# The window lengths, in steps, and the ranks of the answers that become examples.
_WINDOW_STEPS = (1, 3, 7, 14, 30, 60, 120, 360)
_SAMPLED_RANKS = (1, 2, 3, 4, 6, 8, 10, 30, 100)
# The cutoffs are evenly spaced between these shares of the facts.
_FIRST_CUTOFF_SHARE, _LAST_CUTOFF_SHARE = 0.3, 0.95
_CUTOFF_COUNT = 14
# Statistics are expensive, so successive cutoffs share those of the first.
_CUTOFFS_PER_SCORER = 3
# Each group of query entities has sqrt(training queries) / _GROUP_SIZE_DIVISOR members at each cutoff.
_GROUP_SIZE_DIVISOR = 2.5
_MAX_GROUP_SIZE = 130
# A recent fact is drawn at a geometric distance from the end, whose mean is 1 / this of all facts.
_RECENCY_DIVISOR = 20
_NEWCOMER_WEIGHT = 4
# This share of the links are examples from their other end too, as `link_probability` predicts from both.
_REVERSED_SHARE = 0.25

_HIDDEN_UNITS = 24
_INITIAL_LOG_RATES = (-5.0, -7.0)
_BATCH_SIZE = 512
_EPOCHS = 8
_MIN_STEPS, _MAX_STEPS = 300, 800
_LEARNING_RATE = 0.02
_ADAM_BETAS = (0.9, 0.999)
_WEIGHT_DECAY = 0.02


class HazardExamples(NamedTuple):
    """The links that were predicted at one cutoff time, and their outcomes."""

    features: Array
    """[links, features]."""
    window_lengths: Array
    """[links, windows], in time units."""
    outcomes: Array
    """[links, windows]: whether the link occurred within the window."""
    weights: Array
    """[links, windows]: larger for newcomers, long windows and late cutoffs; 0 if the facts end first."""


def generate_examples(
    graph: Graph,
    model: Model[Any],
    statistics: Statistics,
    query_count: int,
    rng: np.random.Generator,
) -> Iterator[HazardExamples]:
    """Yield, for several past cutoff times, the predicted links and whether they occurred.

    Args:
        graph: The training graph.
        model: Its statistics are counted again before each cutoff, so that they leak no outcome.
        statistics: Those of `graph`, for their measures of time.
        query_count: The ranker's number of training queries, which the number of examples grows with.
        rng: The source of randomness.
    """
    facts = graph.facts.get_visible()
    window_lengths = np.array(_WINDOW_STEPS) * graph.axis.step
    end_time = graph.axis.get_next_step(graph.now)
    group_size = min(int(query_count**0.5 / _GROUP_SIZE_DIVISOR), _MAX_GROUP_SIZE)
    for index, cutoff_time in enumerate(_select_cutoff_times(graph)):
        view = graph.slice_before(cutoff_time)
        if index % _CUTOFFS_PER_SCORER == 0:
            past_model = model.recount_statistics(view)
        queries = _sample_queries(view, facts[: len(view.facts)], cutoff_time, group_size, rng)
        answers = predict_top_k(past_model.score, view, queries, _SAMPLED_RANKS[-1])
        answers = answers[np.isin(answers.rank, _SAMPLED_RANKS)]
        links = queries[answers.query].to_links(answers.entity)
        reversed_links = reverse_links(links[rng.random(len(links)) < _REVERSED_SHARE])
        scores = np.concatenate([answers.score, look_up_scores(past_model, view, reversed_links)])
        links = links.concatenate(reversed_links)
        features = compute_hazard_features(view, links, scores, statistics)

        window_ends = cutoff_time + window_lengths
        future_facts = facts[len(view.facts) : np.searchsorted(facts.time, window_ends[-1])]
        outcomes = windows.find_first_times(links, future_facts)[:, None] < window_ends
        link_weights = np.where(features[:, NEWCOMER_COLUMN], _NEWCOMER_WEIGHT, 1)
        weights = np.outer(link_weights, (index + 1) * np.sqrt(_WINDOW_STEPS))
        weights *= window_ends <= end_time
        yield HazardExamples(
            features, np.broadcast_to(window_lengths / statistics.time_unit, weights.shape), outcomes, weights
        )


def _select_cutoff_times(graph: Graph) -> Array:
    """Return distinct steps, in order, each of which has a fact before it."""
    steps, fact_counts = graph.facts.count_per_step(graph.axis)
    target_counts = np.linspace(_FIRST_CUTOFF_SHARE, _LAST_CUTOFF_SHARE, _CUTOFF_COUNT) * len(graph.facts)
    step_indices = np.searchsorted(compute_offsets(fact_counts)[:-1], target_counts).clip(max=len(steps) - 1)
    return np.unique(steps[step_indices[step_indices > 0]])


def _sample_queries(
    view: Graph, past_facts: Facts, time: float, group_size: int, rng: np.random.Generator
) -> Queries:
    """Return queries at `time` for three groups: newcomers, recently active entities, and any entities.

    Each is for any relation, in the direction of its latest link.
    """
    newcomers = np.flatnonzero(windows.mark_first_seen_since(view, windows.get_recent_start(view, time)))
    fact_count = len(past_facts)
    distances = rng.geometric(min(1, _RECENCY_DIVISOR / fact_count), group_size).clip(max=fact_count)
    recent_links = past_facts[fact_count - distances].to_links()
    groups = newcomers, np.unique(recent_links.entity), np.flatnonzero(view.degrees)
    entities = np.concatenate([rng.permutation(group)[:group_size] for group in groups])
    return windows.build_window_queries(view, entities, time)[len(entities) :]


@use_single_blas_thread()
def train_hazard_network(examples: list[HazardExamples], rng: np.random.Generator) -> HazardNetwork | None:
    """Return the trained network, or None if the history is too short for any window to end within it."""
    if not any(part.weights.any() for part in examples):
        return None
    merged = HazardExamples(
        *(np.concatenate(arrays, dtype=np.float32) for arrays in zip(*examples, strict=True))
    )
    example_count, feature_count = merged.features.shape
    feature_means = merged.features.mean(axis=0)
    merged.features[:] -= feature_means
    network = HazardNetwork(
        hidden_weights=initialize_weights(feature_count, _HIDDEN_UNITS, rng),
        hidden_bias=np.zeros(_HIDDEN_UNITS, np.float32),
        output_weights=np.zeros((_HIDDEN_UNITS, 2), np.float32),
        output_bias=np.array(_INITIAL_LOG_RATES, np.float32),
        skip_weights=np.zeros((feature_count, 2), np.float32),
    )
    optimizer = AdamW(network, _ADAM_BETAS, _WEIGHT_DECAY)
    step_count = int(np.clip(_EPOCHS * example_count // _BATCH_SIZE, _MIN_STEPS, _MAX_STEPS))
    for step in range(step_count):
        rows = rng.integers(example_count, size=_BATCH_SIZE)
        batch = HazardExamples(*(array.take(rows, axis=0) for array in merged))
        optimizer.apply_gradients(compute_gradients(network, batch), _LEARNING_RATE * (1 - step / step_count))

    # Fold the centering into the biases, so that prediction takes raw features.
    return network._replace(
        hidden_bias=network.hidden_bias - feature_means @ network.hidden_weights,
        output_bias=network.output_bias - feature_means @ network.skip_weights,
    )


def compute_gradients(network: HazardNetwork, examples: HazardExamples) -> HazardNetwork:
    """Return the gradient of the mean weighted negative log likelihood of `examples.outcomes`."""
    features, window_lengths, outcomes, example_weights = examples
    weights = network.hidden_weights, network.output_weights
    outputs, trace = propagate_forward(features, weights, [network.hidden_bias[None]], RELU)
    log_rates = outputs + features @ network.skip_weights + network.output_bias
    clipped_log_rates = log_rates.clip(MIN_LOG_RATE, MAX_LOG_RATE)
    # [2, links, windows]: the transient term and the base term.
    terms = np.exp(clipped_log_rates.T)[:, :, None] * np.stack(
        [np.log1p(window_lengths), window_lengths**BASE_EXPONENT]
    )
    hazards = terms.sum(axis=0)

    # The loss is -log(1 - exp(-hazard)) if the link occurred, and the hazard otherwise.
    hazard_gradient = np.where(outcomes, np.exp(-hazards) / np.expm1(-hazards), 1) * example_weights
    log_rate_gradient = np.vecdot(terms, hazard_gradient).T * (clipped_log_rates == log_rates) / hazards.size
    weight_gradients, bias_gradients = propagate_backward(trace, weights, log_rate_gradient, RELU)
    return HazardNetwork(
        hidden_weights=weight_gradients[0],
        hidden_bias=bias_gradients[0].sum(axis=0),
        output_weights=weight_gradients[1],
        output_bias=log_rate_gradient.sum(axis=0),
        skip_weights=features.T @ log_rate_gradient,
    )
