"""Neighborhood aggregation with TransE scores: MEAN, and the settings and training that LAN inherits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from coldlink.graph import Graph, Links, Queries
from coldlink.graph.relations import invert_relation, is_inverse, to_base_relation, to_directed_relation
from coldlink.models.base import Abilities, BenchmarkContext, Settings, State
from coldlink.models.baselines.messages import Messages, build_messages
from coldlink.models.baselines.neighborhoods import Neighborhoods, sample_neighbors
from coldlink.models.nn.embedding_model import (
    DenseScorer,
    EmbeddingModel,
    mark_known_labels,
    select_best_checkpoint,
)
from coldlink.models.nn.functional import (
    gather_rows,
    sample_glorot_matrix,
    scale_rows,
    set_rows,
    to_float_tensor,
    to_index_tensor,
)
from coldlink.models.nn.losses import adjust_negative_scores, compute_hinge_loss, compute_softmax_loss
from coldlink.models.nn.optimizers import Adam
from coldlink.models.nn.training import (
    Trainer,
    compute_checkpoint_steps,
    iter_grouped_batches,
    require_training_facts,
)
from coldlink.models.validation import validate_setting_types
from coldlink.sampling.negatives import NegativeSampler
from coldlink.task.evaluator import EvaluationSet
from coldlink.utils.arrays import Array

_SOFTMAX_INVERSE_TEMPERATURE = 2.0
_HINGE_MARGIN = 1.0
# Bounds the gradient of normalizing an embedding that is close to zero.
_TRAINING_NORM_EPSILON = 1e-3
# A scorer keeps the embeddings of all entities for its first query relations, up to about this size.
_MAX_CACHED_BYTES = 256 * 2**20

type Aggregator = Callable[[Array], Tensor]
"""Maps the directed query relation of each entity, [entities], to its embedding, [entities, dim]."""


@dataclass(frozen=True)
class NeighbourSettings(Settings):
    """The settings of `mean` and `lan`."""

    size: int = 100
    neighbours: int = 8
    """The maximum number of an entity's facts that are read."""
    sampling: Literal["earliest", "shuffled"] = "earliest"
    """Which facts are read if there are more: the earliest, or a fixed uniform sample."""
    reciprocal: bool = True
    """Whether an inverse relation has its own translation, or the negation of its base relation's."""
    padded: bool = False
    """Whether MEAN adds a learned embedding for each missing neighbor, as its authors' code does."""
    loss: Literal["softmax", "hinge"] = "softmax"
    negatives: int = 32
    """One negative is sampled for each fact of a batch, and groups of this many facts share theirs."""
    epochs: int = 30
    most_steps: int = 2_000
    batch: int = 256
    learning_rate: float = 0.01
    checkpoints: int = 5

    def __post_init__(self) -> None:
        validate_setting_types(self)


class Mean(EmbeddingModel[NeighbourSettings]):
    """MEAN: Hamaguchi et al. (2017), "Knowledge Transfer for Out-of-Knowledge-Base Entities"."""

    settings_type = NeighbourSettings
    abilities = Abilities(uses_new_facts=True, uses_new_relations=True)
    presets = ("default", "paper")
    search_space = frozendict(neighbours=(4, 16, 64), learning_rate=(0.003, 0.01, 0.03))
    weight_keys = frozendict(
        entities="weights/entities",
        translations="weights/shifts",
        normals="weights/normals",
        padding="weights/padding",
    )
    uses_query_relation: ClassVar[bool] = False
    """Whether an entity's embedding depends on the query's relation."""

    @classmethod
    def get_preset(cls, name: str, context: BenchmarkContext | None) -> dict[str, Any]:
        if name != "paper":
            return {}
        schedule = {"epochs": 1_000, "most_steps": 10**9, "checkpoints": 20}
        optimization = {"loss": "hinge", "negatives": 1, "batch": 1_024, "learning_rate": 1e-3}
        return schedule | optimization | {"neighbours": 64, "sampling": "shuffled", "padded": True}

    @classmethod
    def train_model(
        cls, graph: Graph, settings: NeighbourSettings, validation: EvaluationSet | None, device: torch.device
    ) -> Self:
        require_training_facts(graph)
        rng = np.random.default_rng(settings.seed)
        shapes = cls.get_weight_shapes(graph, settings.size)
        weights = {name: sample_glorot_matrix(rng, *shape).to(device) for name, shape in shapes.items()}
        model = cls(settings, weights, cls.compute_statistics(graph))
        return select_best_checkpoint(AggregatorTrainer(model, graph, rng).iter_checkpoints(), validation)

    @classmethod
    def get_weight_shapes(cls, graph: Graph, embedding_dim: int) -> dict[str, tuple[int, int]]:
        directed_count = 2 * len(graph.relations)
        return {
            "entities": (len(graph.entities), embedding_dim),
            "translations": (directed_count, embedding_dim),
            "normals": (directed_count, embedding_dim),
            "padding": (1, embedding_dim),
        }

    @classmethod
    def compute_statistics(cls, graph: Graph) -> dict[str, Array]:
        return mark_known_labels(graph)

    @classmethod
    def from_state(cls, state: State) -> Self:
        # A model file without this setting has no trained translation for inverse relations.
        return super().from_state(State({"reciprocal": False} | state.meta, state.arrays))

    def build_neighborhoods(self, graph: Graph) -> Neighborhoods:
        """Return the sampled edges of every entity of `graph`."""
        links = sample_neighbors(graph, self.settings.neighbours, self.settings.sampling)
        return Neighborhoods(
            edge_counts=np.bincount(links.entity, minlength=len(graph.entities)),
            neighbor_ids=to_index_tensor(links.other, self.device),
            relations=to_index_tensor(links.relation, self.device),
            edge_weights=to_float_tensor(self.compute_edge_weights(links), self.device),
        )

    def compute_edge_weights(self, links: Links) -> Array:
        """Return `Neighborhoods.edge_weights` for `links`, which are sorted by entity."""
        return np.ones(len(links))

    def build_aggregator(self, messages: Messages) -> Aggregator:
        """Return the aggregator of `messages`. Embeddings are normalized later, so a sum serves as a mean."""
        edges = messages.edges
        sums = messages.sum_by_entity(edges.edge_weights)
        if self.settings.padded:
            sums = sums + scale_rows(self.weights["padding"], self.settings.neighbours - edges.edge_counts)
        return lambda query_relations: sums

    def embed_translations(self, directed_relations: Array) -> Tensor:
        """Return TransE's unit translations: [relations, dim]."""
        if self.settings.reciprocal:
            return normalize(self.embed_relations(directed_relations, "translations"))
        forward_relations = to_directed_relation(to_base_relation(directed_relations))
        translations = normalize(self.embed_relations(forward_relations, "translations"))
        return scale_rows(translations, np.where(is_inverse(directed_relations), -1, 1))

    def build_scorer(self, view: Graph) -> DenseScorer:
        entities = self.build_entity_table(view)
        entity_count = len(view.entities)
        edges = self.build_neighborhoods(view)
        normals = self.embed_relations(np.arange(2 * len(view.relations)), "normals")
        aggregator = self.build_aggregator(build_messages(edges, entities, normals))
        isolated_entities = scale_rows(entities, view.degrees == 0)  # Zero where there is a neighbor.
        cached_tables: dict[int, Tensor] = {}

        def embed_candidates(query_relation: int) -> Tensor:
            key = query_relation if self.uses_query_relation else 0
            if key in cached_tables:
                return cached_tables[key]
            table = normalize(aggregator(np.full(entity_count, key)) + isolated_entities)
            if len(cached_tables) * table.nbytes < _MAX_CACHED_BYTES:
                cached_tables[key] = table
            return table

        def score_queries(queries: Queries) -> Tensor:
            head_edges = edges.select_entities(queries.entity)
            head_aggregator = self.build_aggregator(build_messages(head_edges, entities, normals))
            heads = normalize(
                head_aggregator(queries.relation) + gather_rows(isolated_entities, queries.entity)
            )
            query_embeddings = heads + self.embed_translations(queries.relation)
            scores = entities.new_zeros(len(queries), entity_count)
            for relation in np.unique(queries.relation):
                rows = np.flatnonzero(queries.relation == relation)
                tails = embed_candidates(invert_relation(relation))
                set_rows(scores, rows, -torch.cdist(gather_rows(query_embeddings, rows), tails, p=1))
            return scores

        return score_queries


class AggregatorTrainer[M: Mean](Trainer[M]):
    """Trains the weights of a MEAN or LAN `model` in place, on batches of links."""

    def __init__(self, model: M, graph: Graph, rng: np.random.Generator) -> None:
        settings = model.settings
        self.model = model
        self.rng = rng
        self.negative_sampler = NegativeSampler(graph.degrees, power=0)
        self.neighborhoods = model.build_neighborhoods(graph)
        links = graph.facts.get_visible().to_links()
        batch_size = min(settings.batch, len(links))
        self.group_size = math.gcd(settings.negatives, batch_size)
        self.batches = iter_grouped_batches(links, batch_size, self.group_size, rng)
        step_count = max(1, min(settings.most_steps, settings.epochs * len(graph.facts) // batch_size))
        super().__init__(
            f"Training {type(model).__name__}",
            [Adam(model.weights.values(), settings.learning_rate)],
            step_count,
            compute_checkpoint_steps(step_count, settings.checkpoints),
        )

    def compute_loss(self, step: int) -> Tensor:
        """Return the ranking loss of the aggregated embeddings, plus that of the input embeddings."""
        model = self.model
        entities = model.weights["entities"]
        batch = next(self.batches)
        negative_ids = self.negative_sampler.sample_entities(self.rng, len(batch))
        entity_ids = np.concatenate([batch.entity, batch.other, negative_ids])
        inverse_relations = invert_relation(batch.relation)
        query_relations = np.concatenate([batch.relation, inverse_relations, inverse_relations])
        aggregated = self.aggregate_neighbors(entity_ids, query_relations)
        inputs = gather_rows(entities, entity_ids)
        aggregated_loss = self._compute_ranking_loss(aggregated, batch, negative_ids)
        return aggregated_loss + self._compute_ranking_loss(inputs, batch, negative_ids)

    def build_checkpoint(self) -> M:
        return self.model.copy_checkpoint()

    def aggregate_neighbors(self, entity_ids: Array, query_relations: Array) -> Tensor:
        """Return the embedding of each entity for its query relation. Each distinct one is computed once."""
        model = self.model
        keys = entity_ids.astype(np.int64)
        if model.uses_query_relation:
            keys = keys * len(model.weights["normals"]) + query_relations
        _, distinct_rows, inverse_indices = np.unique(keys, return_index=True, return_inverse=True)
        edges = self.neighborhoods.select_entities(entity_ids[distinct_rows])
        messages = build_messages(edges, model.weights["entities"], model.weights["normals"])
        embeddings = model.build_aggregator(messages)(query_relations[distinct_rows])
        return gather_rows(embeddings, inverse_indices)

    def _compute_ranking_loss(self, embeddings: Tensor, batch: Links, negative_ids: Array) -> Tensor:
        """Return the loss of `embeddings` [3 * facts, dim]: the heads, then the tails, then the negatives."""
        group_size = self.group_size
        heads, tails, negatives = normalize(embeddings, eps=_TRAINING_NORM_EPSILON).chunk(3)
        queries = heads + self.model.embed_translations(batch.relation)
        # Each becomes [groups, group_size, dim]. The facts of a group share its negatives.
        queries, tails, negatives = (
            rows.unflatten(0, (-1, group_size)) for rows in (queries, tails, negatives)
        )
        positive_scores = -(queries - tails).abs().sum(dim=-1, keepdim=True)
        negative_scores = -(queries[:, :, None] - negatives[:, None]).abs().sum(dim=-1)
        if self.model.settings.loss == "hinge":
            return compute_hinge_loss(positive_scores, negative_scores, _HINGE_MARGIN)
        positive_logits = _SOFTMAX_INVERSE_TEMPERATURE * positive_scores
        negative_logits = _SOFTMAX_INVERSE_TEMPERATURE * negative_scores
        adjust_negative_scores(
            negative_logits, negative_ids.reshape(-1, 1, group_size), batch.other.reshape(-1, group_size)
        )
        return compute_softmax_loss(positive_logits, negative_logits)
