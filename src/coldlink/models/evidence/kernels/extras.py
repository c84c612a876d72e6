"""Further candidates, which a small network scores without changing the score of any other.

They are the entities without a fact, which are retrieved by their attributes, and those that replace the
candidates which a filter removes. Each gets a share of the probability that the answer is not a candidate.
"""

from typing import NamedTuple

import numpy as np

from coldlink.graph.lookup import get_degree
from coldlink.models.evidence.kernels.inputs import TraversalContext
from coldlink.models.evidence.kernels.mlp import Prerankers
from coldlink.models.evidence.kernels.profiles import sum_profiles
from coldlink.models.evidence.kernels.retrieval import compute_priority, prerank_candidates, select_candidates
from coldlink.models.evidence.kernels.similarity import (
    compute_attribute_priority,
    find_attribute_range,
    read_posting_lists,
)
from coldlink.models.evidence.kernels.workspace import STATE, Workspace, add_to_pool
from coldlink.models.evidence.schema import CANDIDATE_COUNT, UNSEEN_CANDIDATE_COUNT
from coldlink.task.scores import Lists
from coldlink.utils.arrays import Array
from coldlink.utils.jit import compile_inline, compile_macro, compile_subroutine

MAX_EXTRA_COUNT = UNSEEN_CANDIDATE_COUNT + 2 * CANDIDATE_COUNT + 1
MAX_LISTED_ALLOWED = 20_000
"""If a filter allows at most this many entities, it may list those to which no evidence leads."""

_MAX_POSTING_LISTS = 48
# The weight of the answer profiles in an attribute's priority.
_PROFILE_PRIORITY = 3
# The priority of an entity without evidence, for each fact that it has.
_PRIORITY_PER_FACT = 1e-9


class AnswerScope(NamedTuple):
    """The entities that may answer the queries of a block."""

    lists_unseen: bool
    """Whether entities without a visible fact may."""
    is_allowed: Array
    """[entities], or empty if all are."""
    allowed_entities: Array
    """Their ids in label order, or none if they exceed `MAX_LISTED_ALLOWED`."""
    excluded: Lists


class ExtraStage(NamedTuple):
    """Why an entity is a further candidate."""

    retrieved_unseen: int
    filtered_seen: int
    filtered_unseen: int


EXTRA_STAGE = ExtraStage(*range(len(ExtraStage._fields)))


@compile_subroutine
def preselect_unseen(context: TraversalContext, workspace: Workspace) -> int:
    """Fill `workspace.candidates` with entities that have no fact, by their attributes; return the count."""
    pool = workspace.pool
    active = workspace.attributes
    for index in range(active.size[0]):
        active.priorities[index] = _compute_unseen_priority(workspace, active.ids[index])
    seen_count = pool.size[0]
    read_posting_lists(context, workspace, _MAX_POSTING_LISTS, False)
    priorities = workspace.scratch.values[0]
    priorities[:seen_count] = 0
    for index in range(seen_count, pool.size[0]):
        priorities[index] = _match_attributes(context, workspace, pool.entities[index])
    return select_candidates(workspace, UNSEEN_CANDIDATE_COUNT)


@compile_macro
def list_extras(
    context: TraversalContext,
    prerankers: Prerankers,
    workspace: Workspace,
    query_features: Array,
    scope: AnswerScope,
    query_index: int,
    target: int,
    out: tuple[Array, Array, Array],
) -> None:
    """Write one query's further entities, shares and stages. `target` is among them if it has no fact."""
    entities, shares, stages = out
    pool = workspace.pool
    candidates = workspace.candidates
    starts = scope.excluded.starts
    excluded = scope.excluded.entity[starts[query_index] : starts[query_index + 1]]
    has_filter = len(scope.is_allowed) + len(excluded) > 0
    has_unseen_target = target >= 0 and get_degree(context.degrees, context.layers, target) == 0
    size = 0
    unseen_normalizer = 1.0
    for stage in range(len(EXTRA_STAGE)):
        count = 0
        if stage == EXTRA_STAGE.retrieved_unseen and (scope.lists_unseen or has_unseen_target):
            count = preselect_unseen(context, workspace)
        elif stage == EXTRA_STAGE.filtered_unseen and has_unseen_target:
            candidates.pool_indices[0] = add_to_pool(pool, target)
            count = 1 * (pool.states[candidates.pool_indices[0]] != STATE.listed)
        elif has_filter and (stage == EXTRA_STAGE.filtered_seen or scope.lists_unseen):
            count = _select_replacements(
                context, workspace, scope, excluded, stage == EXTRA_STAGE.filtered_seen
            )
        if count == 0:
            continue
        network = prerankers.seen if stage == EXTRA_STAGE.filtered_seen else prerankers.unseen
        prerank_candidates(context, network, workspace, query_features, count)
        # The retrieved entities share one softmax. Any other is scored as if it alone joined that.
        for odds in candidates.scores[: count if stage == EXTRA_STAGE.retrieved_unseen else 0]:
            unseen_normalizer += odds
        normalizer = 1.0 if stage == EXTRA_STAGE.filtered_seen else unseen_normalizer
        for candidate in range(count):
            odds = candidates.scores[candidate]
            entities[size] = pool.entities[candidates.pool_indices[candidate]]
            shares[size] = odds / (normalizer + odds * (stage != EXTRA_STAGE.retrieved_unseen))
            stages[size] = stage
            size += 1


@compile_subroutine
def _select_replacements(
    context: TraversalContext, workspace: Workspace, scope: AnswerScope, excluded: Array, has_facts: bool
) -> int:
    """Select entities with facts, or without, until `Limits.candidates` such candidates pass the filter."""
    pool = workspace.pool
    priorities = workspace.scratch.values[0]
    missing_count = context.limits.candidates
    available_count = start = 0
    for allowed_entities in (scope.allowed_entities[:0], scope.allowed_entities):
        for entity in allowed_entities:
            add_to_pool(pool, entity)
        for entity in excluded:
            if pool.positions[entity]:
                pool.states[pool.positions[entity] - 1] = STATE.excluded
        for index in range(start, pool.size[0]):
            entity = pool.entities[index]
            priorities[index] = 0
            if pool.states[index] == STATE.excluded or (
                len(scope.is_allowed) and not scope.is_allowed[entity]
            ):
                continue
            degree = get_degree(context.degrees, context.layers, entity)
            if (degree > 0) == has_facts and pool.states[index] == STATE.listed:
                missing_count -= 1
            elif (degree > 0) == has_facts:
                available_count += 1
                evidence = (
                    compute_priority(workspace, index)
                    if has_facts
                    else _match_attributes(context, workspace, entity)
                )
                priorities[index] = evidence + _PRIORITY_PER_FACT * (1 + degree)
        start = pool.size[0]
        if available_count >= missing_count:
            break
    return select_candidates(workspace, missing_count) if missing_count > 0 else 0


@compile_inline
def _compute_unseen_priority(workspace: Workspace, attribute: int) -> float:
    active = workspace.attributes
    profile_weight = _PROFILE_PRIORITY * sum_profiles(active.profiles, attribute)
    return compute_attribute_priority(active.overlap_weights[attribute]) + profile_weight


@compile_subroutine
def _match_attributes(context: TraversalContext, workspace: Workspace, entity: int) -> float:
    """Return the sum of the priorities of the attributes of `entity`, over the square root of their count."""
    attributes, start, stop = find_attribute_range(context.attributes, entity)
    total = 0.0
    for attribute in attributes[start:stop]:
        total += _compute_unseen_priority(workspace, attribute)
    return total / np.sqrt(max(stop - start, 1))
