"""LAN: neighborhood aggregation that is weighted by attention, and by logic rules r => q between relations.

Wang et al. (2019), "Logic Attention Based Neighborhood Aggregation for Inductive Knowledge Graph Embedding".
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor

from coldlink.graph import Graph, Links
from coldlink.models.baselines.aggregators import Aggregator, Mean
from coldlink.models.baselines.messages import Messages
from coldlink.models.nn.functional import (
    compute_segment_softmax,
    gather_rows,
    to_float_tensor,
    to_index_tensor,
)
from coldlink.utils.arrays import Array, compute_offsets, expand_ranges, take_or_default

# Only the most frequent directed relations get rules, because the matrix of confidences is dense.
_MAX_RULE_RELATIONS = 2_000


class Lan(Mean):
    """A neighbor's weight is a neural attention, plus how strongly its relation implies the query's."""

    weight_keys = frozendict(
        Mean.weight_keys,
        key_weight="weights/keys",
        query_weight="weights/questions",
        attention_vector="weights/verdict",
        query_relations="weights/asked",
    )
    statistic_keys = frozendict(Mean.statistic_keys, confidences="known/implies", rule_ids="known/rule_of")
    uses_query_relation = True

    @classmethod
    def get_weight_shapes(cls, graph: Graph, embedding_dim: int) -> dict[str, tuple[int, int]]:
        return super().get_weight_shapes(graph, embedding_dim) | {
            "key_weight": (embedding_dim, 2 * embedding_dim),
            "query_weight": (embedding_dim, 2 * embedding_dim),
            "attention_vector": (1, 2 * embedding_dim),
            "query_relations": (2 * len(graph.relations), embedding_dim),
        }

    @classmethod
    def compute_statistics(cls, graph: Graph) -> dict[str, Array]:
        confidences, rule_ids = _count_rules(graph)
        return super().compute_statistics(graph) | {"confidences": confidences, "rule_ids": rule_ids}

    def compute_edge_weights(self, links: Links) -> Array:
        """Return the denominator's part of the logic weight: 1 / (1 + the edge's redundancy)."""
        rule_ids = self._get_rule_ids(links.relation)
        return 1 / (1 + _compute_redundancy(self.statistics["confidences"], links.entity, rule_ids))

    def build_aggregator(self, messages: Messages) -> Aggregator:
        edges = messages.edges
        entity_count = len(edges.edge_counts)
        confidences, rule_ids = self._rule_tensors
        edge_rule_ids = gather_rows(rule_ids, edges.relations.clamp(max=len(rule_ids) - 1))
        premise_offsets = edge_rule_ids * len(confidences)  # [edges], into the flattened `confidences`
        keys = messages.compute_keys(self.weights["key_weight"])

        def aggregate_messages(query_relations: Array) -> Tensor:
            distinct_relations, inverse_indices = np.unique(query_relations, return_inverse=True)
            queries = (
                self.embed_relations(distinct_relations, "query_relations") @ self.weights["query_weight"]
            )
            query_rule_ids = to_index_tensor(self._get_rule_ids(distinct_relations), self.device)
            query_rows = gather_rows(to_index_tensor(inverse_indices, self.device), edges.segment_ids)
            logits = messages.compute_logits(keys, queries, query_rows, self.weights["attention_vector"][0])
            attention = compute_segment_softmax(logits, edges.segment_ids, entity_count)
            edge_confidences = confidences.take(premise_offsets + gather_rows(query_rule_ids, query_rows))
            return messages.sum_by_entity(attention + edge_confidences * edges.edge_weights)

        return aggregate_messages

    @cached_property
    def _rule_tensors(self) -> tuple[Tensor, Tensor]:
        """The confidences, and the rule id of each directed relation and then of a new one, on the device."""
        rule_ids = self._get_rule_ids(np.arange(len(self.statistics["rule_ids"]) + 1))
        confidences = to_float_tensor(self.statistics["confidences"], self.device)
        return confidences, to_index_tensor(rule_ids, self.device)

    def _get_rule_ids(self, directed_relations: Array) -> Array:
        """Return indexes into `confidences`. A new relation gets the last, which has no rule."""
        no_rule_id = len(self.statistics["confidences"]) - 1
        return take_or_default(self.statistics["rule_ids"], directed_relations, no_rule_id)


def _count_rules(graph: Graph) -> tuple[Array, Array]:
    """Return the confidences P(r => q), and the rule id of each directed relation, which indexes them.

    `confidences[r, q]` is the fraction of the entities with relation r that also have q; the diagonal holds
    each row's mean. Rare relations share the last rule id, whose confidences are zero.
    """
    link_counts = graph.relation_counts.repeat(2)
    frequent_relations = np.argsort(-link_counts, kind="stable")[:_MAX_RULE_RELATIONS]
    no_rule_id = len(frequent_relations)
    rule_ids = np.full(len(link_counts), no_rule_id)
    rule_ids[frequent_relations] = np.arange(no_rule_id)

    links = graph.facts.get_visible().to_links()
    link_rule_ids = rule_ids[links.relation]
    has_rule = (link_rule_ids != no_rule_id).astype(np.float64)
    shape = (len(graph.entities), no_rule_id + 1)
    incidence = csr_array((has_rule, (links.entity, link_rule_ids)), shape).sign()
    cooccurrences = (incidence.T @ incidence).toarray()
    confidences = cooccurrences / cooccurrences.diagonal().clip(1)[:, None]
    np.fill_diagonal(confidences, confidences.mean(axis=1))
    return confidences.astype(np.float32), rule_ids


def _compute_redundancy(confidences: Array, entity_rows: Array, rule_ids: Array) -> Array:
    """Return, for each edge, the highest confidence with which another relation of its entity implies it.

    `entity_rows` and `rule_ids` give each edge's entity and relation.
    """
    rule_count = len(confidences)
    # A pair is a distinct (entity, relation).
    pair_keys, edge_pairs = np.unique(
        entity_rows.astype(np.int64) * rule_count + rule_ids, return_inverse=True
    )
    pair_entities, pair_rules = np.divmod(pair_keys, rule_count)
    offsets = compute_offsets(np.bincount(pair_entities))
    conclusions, premises = expand_ranges(offsets[pair_entities], offsets[pair_entities + 1])
    implied = confidences[pair_rules[premises], pair_rules[conclusions]] * (premises != conclusions)
    redundancy = np.zeros(len(pair_keys), np.float32)
    np.maximum.at(redundancy, conclusions, implied)
    return redundancy[edge_pairs]
