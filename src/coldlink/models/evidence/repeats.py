"""How often a link repeats an earlier one between the same two entities."""

import numpy as np

from coldlink.graph import Links
from coldlink.utils.arrays import Array, find_runs, mark_run_starts

# A relation's rate is shrunk toward that of all links by this many links.
_PRIOR_LINKS = 5
# Pairs never repeat if chance predicts at least this many repeats, and at most this share of them occur.
_MIN_EXPECTED_REPEATS = 20
_MAX_REPEAT_RATIO = 0.01


def compute_repeat_rates(links: Links, row_count: int) -> Array:
    """Return `Statistics.repeat_rates`. A query without a relation has the rate of all links."""
    pair_numbers = np.cumsum(mark_run_starts(links.entity, links.other))
    keys = np.sort(pair_numbers * row_count + links.relation)
    first_counts = np.bincount(keys[mark_run_starts(keys)] % row_count, minlength=row_count)
    link_counts = np.bincount(links.relation, minlength=row_count)
    overall_rate = 1 - first_counts.sum() / len(links) if len(links) else 0
    return (link_counts - first_counts + _PRIOR_LINKS * overall_rate) / (link_counts + _PRIOR_LINKS)


def has_repeats(links: Links) -> bool:
    """Return `Statistics.has_repeats`, given the links from subjects, sorted by subject, object and time."""
    links = links[mark_run_starts(links.entity, links.other, links.time)]
    repeat_count = np.count_nonzero(~mark_run_starts(links.entity, links.other))
    _, subject_offsets = find_runs(links.entity)
    link_counts = np.diff(subject_offsets)
    # By chance, a link repeats each earlier one of its subject with the collision probability of two objects.
    object_counts = np.bincount(links.other).astype(np.float64)
    collision_probability = object_counts @ (object_counts - 1).clip(0) / max(len(links), 1) ** 2
    expected_count = np.minimum(collision_probability * (link_counts - 1) / 2, 0.5) @ link_counts
    return bool(expected_count < _MIN_EXPECTED_REPEATS or repeat_count > _MAX_REPEAT_RATIO * expected_count)
