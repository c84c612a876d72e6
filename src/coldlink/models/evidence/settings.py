"""The settings of the evidence model."""

from dataclasses import dataclass
from math import inf

import numpy as np

from coldlink.exceptions import ColdlinkError
from coldlink.models.base import Settings
from coldlink.models.evidence.options import EVENT_LIMITS, LOG_LIMITS, MAX_LIMITS, TraversalOptions
from coldlink.models.evidence.schema import EVIDENCE_KINDS, build_feature_mask
from coldlink.models.evidence.topics import TextEncoder
from coldlink.utils.arrays import Array
from coldlink.utils.validation import is_integer

_MIN_QUERIES = 100
# The default number of training queries is this factor times the square root of the number of facts.
_QUERIES_PER_ROOT_FACT = 280
_MAX_DEFAULT_QUERIES = 140_000
_THOROUGH_QUERY_FACTOR = 2
# More queries would only repeat those of a small graph.
_MAX_QUERIES_PER_FACT = 3


@dataclass(frozen=True)
class EvidenceSettings(Settings):
    queries: int | None = None
    """The number of training queries to simulate. By default it grows with the graph, up to 140,000."""
    kinds: str = ",".join(EVIDENCE_KINDS)
    """The comma-separated kinds of evidence that the ranker uses. Omit some to measure what they add."""
    thorough: bool = False
    """Whether to read more facts for each query, and to train larger networks on twice the queries."""
    text_encoder: str | None = None
    """A Model2Vec model, by name or directory, whose embeddings add topics to the attributes of entities."""
    unseen_weight: float | None = None
    """The factor for the odds of entities without a fact. By default 1, unless validation ranks them."""

    def __post_init__(self) -> None:
        if self.queries is not None and not is_integer(self.queries, _MIN_QUERIES):
            raise ColdlinkError(
                f"queries must be an integer of at least {_MIN_QUERIES}, not {self.queries!r}."
            )
        if not isinstance(self.thorough, bool):
            raise ColdlinkError(f"thorough must be true or false, not {self.thorough!r}.")
        if self.text_encoder is not None and not (isinstance(self.text_encoder, str) and self.text_encoder):
            raise ColdlinkError(f"text_encoder must name a model or a directory, not {self.text_encoder!r}.")
        weight = self.unseen_weight
        if weight is not None and not (isinstance(weight, int | float) and 0 < weight < inf):
            raise ColdlinkError(f"unseen_weight must be a positive number, not {weight!r}.")
        if not set(str(self.kinds).split(",")) <= set(EVIDENCE_KINDS):
            raise ColdlinkError(f"kinds must list some of {','.join(EVIDENCE_KINDS)}, not {self.kinds!r}.")

    def build_options(self, use_names: bool, is_log: bool) -> TraversalOptions:
        limits = MAX_LIMITS if self.thorough else LOG_LIMITS if is_log else EVENT_LIMITS
        return TraversalOptions(
            use_names, limits, TextEncoder(self.text_encoder) if self.text_encoder else None
        )

    def list_excluded_features(self) -> Array:
        """Return the indices of the features that belong to none of `kinds`."""
        masks = [build_feature_mask(kind) for kind in self.kinds.split(",")]
        return np.flatnonzero(~np.any(masks, axis=0))

    def resolve_query_count(self, fact_count: int) -> int:
        """Return the number of training queries for a graph of `fact_count` facts."""
        default = min(int(_QUERIES_PER_ROOT_FACT * fact_count**0.5), _MAX_DEFAULT_QUERIES)
        default *= _THOROUGH_QUERY_FACTOR if self.thorough else 1
        return min(self.queries or default, _MAX_QUERIES_PER_FACT * fact_count)
