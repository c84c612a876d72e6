"""How unexpected facts were, given only the facts of earlier time steps."""

from collections.abc import Iterator

import numpy as np

from coldlink.graph import Facts, Graph
from coldlink.task.cutoffs import iter_run_slices
from coldlink.utils.arrays import Array, compute_offsets, mark_run_starts

# The part of an answer's rarity that is discounted. At 0, the entities with the fewest facts have the most
# surprising links. At 1, a link with a rare entity is no more surprising than one with a frequent entity.
_FREQUENCY_EXPONENT = 0.75
# A model's statistics are counted again whenever the number of facts has grown by this factor.
_RECOUNT_GROWTH = 1.1


def mark_established_facts(graph: Graph, facts: Facts, min_facts: int) -> Array:
    """Return a mask of the `facts` between two entities that each have `min_facts` in earlier steps."""
    return (count_earlier_facts(graph, facts).min(axis=0) >= min_facts) & (facts.subject != facts.object)


def count_earlier_facts(graph: Graph, facts: Facts) -> Array:
    """Return the number of facts of each subject and each object in earlier steps: [2, facts]."""
    step_times = graph.axis.floor_to_step(facts.time)
    return np.stack(
        [graph.facts.count_links(ids, cutoff_times=step_times) for ids in (facts.subject, facts.object)]
    )


def compute_surprise(view: Graph, facts: Facts, log_probabilities: Array) -> Array:
    """Return the surprise of each fact, in nats: the mean of its object's and its subject's.

    Args:
        view: The facts of the earlier steps.
        facts: The facts of one step.
        log_probabilities: [2, facts]: of each object given its subject, and of each subject given its object.
    """
    log_shares = view.log_degree_shares[np.stack([facts.object, facts.subject])]
    return (_FREQUENCY_EXPONENT * log_shares - log_probabilities).mean(axis=0)


def iter_recount_runs(graph: Graph, step_times: Array) -> Iterator[tuple[float, slice]]:
    """Yield each run of the ascending `step_times` that shares statistics, after their cutoff time.

    The cutoff is at or before each step of its run, and depends only on the facts before that step.
    """
    steps, fact_counts = graph.facts.count_per_step(graph.axis)
    earlier_counts = compute_offsets(fact_counts)[:-1]
    levels = np.floor(np.log1p(earlier_counts) / np.log(_RECOUNT_GROWTH))
    recount_times = steps[mark_run_starts(levels)]
    cutoff_times = recount_times[np.searchsorted(recount_times, step_times, "right") - 1]
    return ((float(cutoff_times[rows.start]), rows) for rows in iter_run_slices(cutoff_times))


def rank_entity_pairs(graph: Graph, facts: Facts, surprises: Array) -> Array:
    """Return the index of the most surprising fact of each pair of entities and step, most surprising first.

    Equal surprises are ordered by time, and then by label.
    """
    subject_ranks, object_ranks = graph.entities.sort_ranks[np.stack([facts.subject, facts.object])]
    relation_ranks = graph.relations.sort_ranks[facts.relation]
    order = np.lexsort((object_ranks, relation_ranks, subject_ranks, facts.time, -surprises))
    pair_ranks = np.sort([subject_ranks, object_ranks], axis=0)
    keys = np.vstack([pair_ranks, graph.axis.floor_to_step(facts.time)]).T
    _, first_positions = np.unique(keys[order], axis=0, return_index=True)
    return order[np.sort(first_positions)]
