"""The training set of a ranker: sampled candidates for simulated queries, with features and labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldlink.graph import Queries
from coldlink.models.evidence.kernels.mlp import MlpEnsemble, Prerankers
from coldlink.models.evidence.kernels.traversal import BLOCK_SIZE, Sampling, Traverser
from coldlink.models.evidence.query_blocks import build_query_block
from coldlink.models.evidence.schema import (
    FEATURE_COUNT,
    PRERANKER_FEATURE_COUNT,
    QUERY_FEATURE,
    RETIRED_QUERY_FEATURES,
    TOP_COUNT,
    TRAINING_LIST_SIZE,
    UNSEEN_CANDIDATE_COUNT,
)
from coldlink.models.evidence.training.simulation import QueryBatch
from coldlink.task.new_links import LIST_LENGTH
from coldlink.utils.arrays import Array, compute_offsets, split_into_slices
from coldlink.utils.jit import compile_kernel
from coldlink.utils.logging import track_progress
from coldlink.utils.threads import map_parallel

QUANTIZATION_SCALE = 16
"""A feature is stored in one byte, multiplied by this."""


class TrainingSet(NamedTuple):
    """A sampled list of `TRAINING_LIST_SIZE` candidates for each query."""

    features: Array
    """[queries, list, features], quantized to uint8."""
    query_features: Array
    """[queries, QUERY_FEATURE]."""
    sample_weights: Array
    """[queries, list]: the number of candidates that a row represents, or 0 if it is padding."""
    is_filtered: Array
    """[queries, list]: the true answers other than the query's own, which the time-aware filter removes."""
    labels: Array
    """[queries, list + 1]: the share of the answers that each row represents, and then the residual class."""
    query_weights: Array
    """[queries]: the factor of the loss."""
    is_new_link: Array
    """[queries]."""
    query_entities: Array
    """[queries]."""


def build_training_set(
    traverser: Traverser,
    batches: Sequence[QueryBatch],
    preranker: MlpEnsemble,
    *,
    samples_unseen: bool = False,
) -> TrainingSet:
    """Return samples of the shortlists of `preranker`.

    If it has no network, they are samples of all candidates, or of those without a fact if `samples_unseen`,
    and have only the pre-ranker's features.
    """
    is_preranked = len(preranker.first_weights) > 0
    prerankers = Prerankers.build_empty()._replace(seen=preranker)
    offsets = compute_offsets(np.array([len(batch.query_relations) for batch in batches]))
    shape = offsets[-1], TRAINING_LIST_SIZE
    training_set = TrainingSet(
        features=np.zeros((*shape, FEATURE_COUNT if is_preranked else PRERANKER_FEATURE_COUNT), np.uint8),
        query_features=np.zeros((shape[0], len(QUERY_FEATURE)), np.float32),
        sample_weights=np.zeros(shape, np.float32),
        is_filtered=np.zeros(shape, bool),
        labels=np.zeros((shape[0], TRAINING_LIST_SIZE + 1), np.float32),
        query_weights=np.concatenate([batch.group.weights for batch in batches], dtype=np.float32),
        is_new_link=np.zeros(shape[0], bool),
        query_entities=np.concatenate([batch.group.links.entity for batch in batches]),
    )

    def process_batch(index: int) -> None:
        limits = batches[index].options.limits
        full_size = (
            limits.shortlist
            if is_preranked
            else UNSEEN_CANDIDATE_COUNT
            if samples_unseen
            else limits.candidates
        )
        sampling = Sampling((full_size - TOP_COUNT) // (TRAINING_LIST_SIZE - TOP_COUNT), samples_unseen)
        out = TrainingSet(*(array[offsets[index] : offsets[index + 1]] for array in training_set))
        candidates = _fill_features(traverser, batches[index], prerankers, sampling, out)
        _fill_labels(batches[index], candidates, sampling.stride, out)

    completions = map_parallel(process_batch, range(len(batches)))
    for _ in track_progress(batches, "Gathering evidence"):
        next(completions)
    training_set.query_features[:, RETIRED_QUERY_FEATURES] = 0
    return training_set


def _fill_features(
    traverser: Traverser,
    batch: QueryBatch,
    prerankers: Prerankers,
    sampling: Sampling,
    out: TrainingSet,
) -> Array:
    """Write the features of the queries of `batch` to `out`, and return the candidates [queries, list]."""
    links, cutoff_times = batch.group.links, batch.group.cutoff_times
    first_cutoff, last_cutoff = cutoff_times.min(), cutoff_times.max()
    view = batch.view if first_cutoff == np.inf else batch.view.slice_before(first_cutoff)
    is_shared = first_cutoff == last_cutoff
    if not is_shared:  # All queries have the concepts of the first cutoff time.
        view = replace(view, facts=batch.view.facts.slice_before(last_cutoff))
    context = traverser.build_context(view, batch.statistics, batch.options, is_shared * len(links))
    queries = Queries(links.entity, batch.query_relations, links.time)
    block = build_query_block(view, batch.statistics, queries, None if is_shared else cutoff_times)
    block = block._replace(has_concepts=batch.has_concepts, has_factors=block.has_factors & batch.has_factors)
    targets = links.other
    if batch.group.new_answers is not None:
        block.excludes_partners[:] = True
        targets = np.full(len(links), -1)  # A sample can be aligned to only one answer.
    candidates = np.empty((len(links), TRAINING_LIST_SIZE), np.int32)
    for rows in split_into_slices(len(links), BLOCK_SIZE):
        with traverser.traverse(
            context, prerankers, block.select_rows(rows), targets[rows], None, sampling
        ) as (result, _):
            _quantize_features(result.features, result.shortlist_sizes, out.features[rows])
            out.query_features[rows] = result.query_features
            out.query_weights[rows] *= result.shortlist_sizes >= 0
            candidates[rows] = result.entities[:, :TRAINING_LIST_SIZE]
    return candidates


def _fill_labels(batch: QueryBatch, candidates: Array, stride: int, out: TrainingSet) -> None:
    """Write the labels of the sampled `candidates`, and the rows to filter."""
    links, new_answers = batch.group.links, batch.group.new_answers
    is_candidate = candidates >= 0
    if new_answers is not None:
        # These queries teach only the order of the new partners, so their softmax is over the sample alone.
        answer_counts = np.count_nonzero(new_answers >= 0, axis=1).clip(max=LIST_LENGTH)
        is_answer = (candidates[:, :, None] == new_answers[:, None]).any(axis=2) & is_candidate
        out.labels[:, :-1] = is_answer / answer_counts[:, None]
        out.sample_weights[:] = is_candidate
        out.is_new_link[:] = True
        return
    out.sample_weights[:] = is_candidate * np.where(np.arange(TRAINING_LIST_SIZE) < TOP_COUNT, 1, stride)
    is_answer = candidates == links.other[:, None]
    out.labels[:, :-1] = is_answer
    out.labels[:, -1] = ~is_answer.any(axis=1)
    query_indices, list_rows = np.nonzero(is_candidate & ~is_answer)
    negatives = links[query_indices].to_queries().to_links(candidates[query_indices, list_rows])
    out.is_filtered[query_indices, list_rows] = batch.graph.facts.contains(negatives.to_facts())


@compile_kernel
def _quantize_features(features: Array, row_counts: Array, out: Array) -> None:
    """Write the first `row_counts[i]` rows of each `features[i]` to `out`, scaled and rounded to bytes."""
    for query in range(len(row_counts)):
        for row in range(row_counts[query]):
            values, quantized = features[query, row], out[query, row]
            for column in range(len(quantized)):
                scaled = values[column] * np.float32(QUANTIZATION_SCALE)
                quantized[column] = np.uint8(np.int32(scaled + np.float32(0.5)))
