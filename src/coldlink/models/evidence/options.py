"""What a model's traversals read, and how much of it. Its weights are valid only for these options."""

from typing import NamedTuple

from coldlink.models.evidence.schema import CANDIDATE_COUNT, SHORTLIST_SIZE, TRAINING_LIST_SIZE
from coldlink.models.evidence.topics import TextEncoder


class Limits(NamedTuple):
    """These bound a query's work, however large a hub is. The field names are keys in saved files.

    Facts are read nearest in time first. *Extra* facts have the query relation, and are read as well.
    """

    own_facts: int = 1_000
    """The query entity's facts."""
    own_extra_facts: int = 300
    two_hop_facts: int = 800
    """The facts of its partners, in total."""
    similar_entities: int = 600
    """The entities that are retrieved by their attributes."""
    set_size: int = 24
    """The context entities of each set."""
    context_facts: int = 64
    """The facts of each context entity."""
    context_extra_facts: int = 32
    candidates: int = CANDIDATE_COUNT
    """The entities that the pre-ranker scores."""
    shortlist: int = SHORTLIST_SIZE
    """Those that the ranker scores."""
    neighbor_facts: int = 32
    """The facts of each of them."""
    # The others apply only to a log: see `kernels.votes`.
    voter_partners: int = 32
    """The query entity's latest partners, through which voters are found."""
    partner_facts: int = 1_536
    """The facts of those partners, in total."""
    voters: int = 128
    voter_facts: int = 128
    events: int = 192
    """The voters' facts with a partner, around which their sequences are read."""
    trend_facts: int = 4_096
    factor_entities: int = 96
    """The entities that are retrieved by their factors."""


MAX_LIMITS = Limits()
"""Those of the setting `thorough`, and of a model of format 1. A workspace has room for them."""
EVENT_LIMITS = Limits(
    own_facts=600, own_extra_facts=200, two_hop_facts=400, similar_entities=240, candidates=240
)
LOG_LIMITS = EVENT_LIMITS._replace(
    similar_entities=200,
    set_size=20,
    context_facts=32,
    context_extra_facts=16,
    candidates=208,
    neighbor_facts=24,
    voter_partners=24,
    partner_facts=1_152,
    voter_facts=96,
    events=128,
)
"""On a log, the votes show most of what more context entities would."""


def fits_workspace(limits: Limits) -> bool:
    """Return whether a traversal with `limits` stays within its arrays, whose bounds no kernel checks."""
    return (
        all(
            type(limit) is int and 0 < limit <= maximum
            for limit, maximum in zip(limits, MAX_LIMITS, strict=True)
        )
        and limits.shortlist >= TRAINING_LIST_SIZE
        and limits.candidates - limits.shortlist <= CANDIDATE_COUNT - SHORTLIST_SIZE
    )


class TraversalOptions(NamedTuple):
    use_names: bool
    limits: Limits
    encoder: TextEncoder | None = None
