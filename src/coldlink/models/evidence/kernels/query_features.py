"""The features that all candidates of a query share. Stage 1 writes those that it computes in passing."""

from typing import NamedTuple

import numpy as np

from coldlink.graph.lookup import get_degree
from coldlink.graph.relations import invert_relation, is_inverse
from coldlink.models.evidence.kernels.inputs import (
    Query,
    TraversalContext,
    get_relation_similarity,
    measure_gap,
)
from coldlink.models.evidence.kernels.numeric import approximate_log2p
from coldlink.models.evidence.kernels.time_kernels import TIME_KERNEL, compute_gap_bin, compute_nearness
from coldlink.models.evidence.kernels.workspace import Workspace
from coldlink.models.evidence.schema import AFFINITY, QUERY_FEATURE, RELATION_AFFINITY
from coldlink.models.evidence.statistics import SAME_RELATION_COLUMN
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_macro, compile_subroutine


class QueryScale(NamedTuple):
    """A query feature enters the ranker as log2(1 + scale * value). Those not listed have scale 1."""

    own_mass: int = 16
    set_mass: int = 256  # The masses of the other context sets.
    event_rate: int = 16
    similarity: int = 16
    relation_share: int = 4_096
    max_homophily: int = 16
    lift: int = 4  # `repeat_lift` and `reciprocal_lift`.
    relation_homophily: int = 8
    partner_affinity: int = 8  # The three means of an affinity over the partners.
    rate: int = 16  # The two repeat rates and `switch_rate`.
    votes: int = 256  # The four means of a vote over the partners.


QUERY_SCALE = QueryScale()
# In time units. It is reached only if the view has no fact, or only an implausibly late one.
_MAX_LEAD_TIME = 60


@compile_subroutine
def compute_query_features(context: TraversalContext, query: Query, workspace: Workspace, out: Array) -> None:
    """Complete `workspace.query_features`, and write their logarithms to `out` [QUERY_FEATURE]."""
    statistics = context.statistics
    features = workspace.query_features
    _summarize_own_facts(context, query, workspace)
    _summarize_pool(context, workspace)
    features[QUERY_FEATURE.degree] = get_degree(context.degrees, context.layers, query.entity)

    row = query.relation_row
    if query.relation < 0:
        features[QUERY_FEATURE.has_no_relation] = 1
    else:
        features[QUERY_FEATURE.relation_share] = QUERY_SCALE.relation_share * statistics.relation_shares[row]
    homophily = statistics.relation_homophily[row]
    repeat_lift = statistics.relation_affinity[row, SAME_RELATION_COLUMN, RELATION_AFFINITY.lift]
    reciprocal_lift = statistics.relation_affinity[row, invert_relation(row), RELATION_AFFINITY.lift_instant]
    features[QUERY_FEATURE.relation_homophily] = QUERY_SCALE.relation_homophily * homophily
    features[QUERY_FEATURE.repeat_lift] = QUERY_SCALE.lift * repeat_lift
    features[QUERY_FEATURE.reciprocal_lift] = QUERY_SCALE.lift * reciprocal_lift

    lead_time = measure_gap(query, query.time, query.reference_time) / statistics.time_unit
    features[QUERY_FEATURE.lead_time] = min(lead_time, _MAX_LEAD_TIME)
    features[QUERY_FEATURE.is_future] = query.is_future
    features[QUERY_FEATURE.is_inverse] = is_inverse(query.relation)
    features[QUERY_FEATURE.has_factors] = query.has_factors
    features[QUERY_FEATURE.relation_repeat_rate] = QUERY_SCALE.rate * statistics.repeat_rates[row]
    for column in range(len(features)):
        out[column] = approximate_log2p(features[column])


@compile_macro
def _summarize_own_facts(context: TraversalContext, query: Query, workspace: Workspace) -> None:
    """Write the features that count the query entity's facts."""
    statistics = context.statistics
    members = workspace.context_entities
    features = workspace.query_features
    min_gap = min_relation_gap = np.inf
    for fact in members.facts[: members.fact_offsets[1]]:
        gap = abs(measure_gap(query, fact.time, query.time))
        min_gap = min(min_gap, gap)
        decay = context.time_tables.kernels[compute_gap_bin(gap, statistics.time_unit), TIME_KERNEL.weeks]
        similarity = get_relation_similarity(statistics, fact.relation, query.relation, query.relation_row)
        features[QUERY_FEATURE.event_rate] += QUERY_SCALE.event_rate * decay
        features[QUERY_FEATURE.similarity] += QUERY_SCALE.similarity * similarity
        if fact.relation == query.relation:
            features[QUERY_FEATURE.relation_count] += 1
            min_relation_gap = min(min_relation_gap, gap)
    features[QUERY_FEATURE.nearness] = compute_nearness(min_gap, statistics.time_unit)
    features[QUERY_FEATURE.relation_nearness] = compute_nearness(min_relation_gap, statistics.time_unit)


@compile_macro
def _summarize_pool(context: TraversalContext, workspace: Workspace) -> None:
    """Write the means over the query entity's partners, and over the recent targets of the query relation."""
    pool = workspace.pool
    features = workspace.query_features
    for index in range(pool.size[0]):
        affinity = pool.affinity[index]
        partner_share = affinity[AFFINITY.partner]
        answer_share = affinity[AFFINITY.answer_role]
        if partner_share + answer_share > 0:
            log_degree = approximate_log2p(get_degree(context.degrees, context.layers, pool.entities[index]))
            features[QUERY_FEATURE.partner_degree] += partner_share * log_degree
            features[QUERY_FEATURE.answer_degree] += answer_share * log_degree
            weight = QUERY_SCALE.partner_affinity * partner_share
            features[QUERY_FEATURE.partner_shared_homophily] += weight * affinity[AFFINITY.shared_homophily]
            features[QUERY_FEATURE.partner_max_homophily] += weight * affinity[AFFINITY.max_homophily]
            features[QUERY_FEATURE.partner_concept_similarity] += (
                weight * affinity[AFFINITY.concept_similarity]
            )
