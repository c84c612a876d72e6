"""Explanations by ablation: the answer is rescored without its lead in each kind of evidence."""

from collections import defaultdict

import numpy as np

from coldlink.graph import Facts, Graph, Links
from coldlink.graph.relations import is_inverse, to_base_relation
from coldlink.models.base import Explanation
from coldlink.models.evidence.citations import CitationFinder
from coldlink.models.evidence.descriptions import EvidenceDescriber
from coldlink.models.evidence.kernels.inputs import TraversalContext
from coldlink.models.evidence.kernels.mlp import TILE_ROWS, MlpEnsemble, Prerankers, compute_log_probabilities
from coldlink.models.evidence.kernels.traversal import TraversalResult, Traverser
from coldlink.models.evidence.query_blocks import build_query_block
from coldlink.models.evidence.schema import (
    EVIDENCE_KINDS,
    FEATURE_COUNT,
    FEATURE_NAMES,
    PROFILE_SOURCES,
    build_feature_mask,
)
from coldlink.models.evidence.topics import TextEncoder
from coldlink.utils.arrays import Array

_MAX_EXPLANATIONS = 3
_MAX_CITED_FACTS = 3
# A kind whose removal lowers the score by less is reported only if no other kind is.
_MIN_SCORE_DROP = 0.05

type _FactRow = tuple[int, int, int, float]
_FACT_DTYPES = np.int32, np.int32, np.int32, np.float64


def _build_kind_masks() -> Array:
    """Return the features of each kind: [subsets of `PROFILE_SOURCES` as bits, kinds, features].

    An answer that is a main source of a profile matches it through its own attributes, whichever they are.
    That match is not evidence of `traits`. For the profile of the partners, it is evidence of `own`.
    """
    masks = np.tile([build_feature_mask(kind) for kind in EVIDENCE_KINDS], (2 ** len(PROFILE_SOURCES), 1, 1))
    for bit, source in enumerate(PROFILE_SOURCES):
        prefixes = f"profiles.{source}*", f"affinity.{source}_homophily"
        columns = [column for column, name in enumerate(FEATURE_NAMES) if name.startswith(prefixes)]
        subsets = np.flatnonzero(np.arange(len(masks)) >> bit & 1)[:, None]
        masks[subsets, EVIDENCE_KINDS.index("traits"), columns] = False
        masks[subsets, EVIDENCE_KINDS.index("own"), columns] = source == "partner"
    masks.flags.writeable = False
    return masks


_KIND_MASKS = _build_kind_masks()
_SOURCE_COLUMNS = tuple(FEATURE_NAMES.index(f"affinity.{source}") for source in PROFILE_SOURCES)


def explain_links(
    view: Graph,
    links: Links,
    traverser: Traverser,
    context: TraversalContext,
    prerankers: Prerankers,
    ranker: MlpEnsemble,
    encoder: TextEncoder | None,
) -> list[list[Explanation]]:
    """Return the explanations of each link. The shortlisted answers of a query share one traversal."""
    block = build_query_block(view, context.statistics, links.to_queries())
    rows_by_query = defaultdict(list)
    for row, query in enumerate(
        zip(*(column.tolist() for column in links.to_queries().get_columns()), strict=True)
    ):
        rows_by_query[query].append(row)
    explanations: dict[int, list[Explanation]] = {}
    for query_rows in map(np.array, rows_by_query.values()):
        for row in query_rows.tolist():
            if row in explanations:
                continue
            queries, target = block.select_rows(slice(row, row + 1)), links.other[row]
            with traverser.traverse(context, prerankers, queries, target, cites_votes=True) as (
                result,
                workspace,
            ):
                shortlist = result.entities[0, : result.shortlist_sizes[0]]
                rows, feature_rows, network = np.array([row]), result.target_rows, ranker
                if feature_rows[0] >= len(shortlist):
                    network = ranker if view.facts.count_links(links.other[rows])[0] else prerankers.unseen
                else:
                    indices, feature_rows = (links.other[query_rows, None] == shortlist).nonzero()
                    rows = query_rows[indices]
                finder = CitationFinder(view, context, workspace, links[rows], queries.horizon[0])
                describer = EvidenceDescriber(finder, encoder)
                for index, score_drops in enumerate(
                    _compute_score_drops(network, result, feature_rows).tolist()
                ):
                    explanations[rows[index]] = _explain_answer(describer, index, score_drops)
    return [explanations[row] for row in range(len(links))]


def _explain_answer(describer: EvidenceDescriber, index: int, score_drops: list[float]) -> list[Explanation]:
    """Return the kinds of evidence that raise the score of one answer most, with their main facts."""
    explanations: list[Explanation] = []
    cited_facts: set[_FactRow] = set()
    for kind, score_drop in sorted(zip(EVIDENCE_KINDS, score_drops, strict=True), key=lambda item: -item[1]):
        if len(explanations) == _MAX_EXPLANATIONS or (explanations and score_drop < _MIN_SCORE_DROP):
            break
        if (evidence := describer.describe_kind(kind, index)) is None:
            continue
        description, links = evidence
        if facts := _cite_new_facts(links, cited_facts):
            columns = map(np.array, zip(*facts, strict=True), _FACT_DTYPES, strict=True)
            explanations.append(Explanation(kind, score_drop, Facts(*columns), description))
        elif not len(links):  # Else an earlier reason has shown all of this evidence.
            explanations.append(Explanation(kind, score_drop, Facts.empty(), description))
    return explanations


def _cite_new_facts(links: Links, cited_facts: set[_FactRow]) -> list[_FactRow]:
    """Return the first `_MAX_CITED_FACTS` facts of `links` that `cited_facts` lacks, and add them to it."""
    facts = []
    for index in range(len(links.entity)):
        entity, relation, other = (
            links.entity.item(index),
            links.relation.item(index),
            links.other.item(index),
        )
        subject, object = (other, entity) if is_inverse(relation) else (entity, other)
        fact = subject, to_base_relation(relation), object, links.time.item(index)
        if fact not in cited_facts:
            cited_facts.add(fact)
            facts.append(fact)
            if len(facts) == _MAX_CITED_FACTS:
                break
    return facts


def _compute_score_drops(ranker: MlpEnsemble, result: TraversalResult, feature_rows: Array) -> Array:
    """Return the decrease [answers, kinds] of the scores of a single query's answers without each kind."""
    answers = result.features[0, feature_rows]
    # A feature falls to the shortlist's median, since no entity has 0 for some, such as its degree.
    medians = _compute_medians(result.features[0, : result.shortlist_sizes[0]])
    is_above_median = answers > medians
    source_subsets = is_above_median[:, _SOURCE_COLUMNS] @ (1 << np.arange(len(_SOURCE_COLUMNS)))
    is_lowered = _KIND_MASKS[source_subsets] & is_above_median[:, None]  # [answers, kinds, features]
    answer_indices, kind_indices = is_lowered.any(axis=2).nonzero()

    # The rows are the answers, and then their ablations. No shortlist is needed: its normalizer cancels.
    row_count = len(answers) + len(answer_indices)
    features = np.zeros((1, row_count + TILE_ROWS, FEATURE_COUNT), np.float32)
    features[0, : len(answers)] = answers
    features[0, len(answers) : row_count] = answers[answer_indices]
    np.copyto(features[0, len(answers) : row_count], medians, where=is_lowered[answer_indices, kind_indices])
    (scores,), _ = compute_log_probabilities(
        ranker, features, result.query_features, np.zeros(1, np.int64), np.array([row_count])
    )
    score_drops = np.zeros((len(answers), len(EVIDENCE_KINDS)))
    score_drops[answer_indices, kind_indices] = scores[answer_indices] - scores[len(answers) : row_count]
    return score_drops


def _compute_medians(features: Array) -> Array:
    """Return each column's median, or zeros for fewer than two rows. `np.median` is three times slower."""
    if len(features) < 2:
        return np.zeros(FEATURE_COUNT, np.float32)
    sorted_features = np.sort(features, axis=0)
    return (sorted_features[(len(features) - 1) // 2] + sorted_features[len(features) // 2]) / 2
