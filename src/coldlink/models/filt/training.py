"""Parameter learning: section 4.3 of the FILT paper."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from coldlink.graph import Graph, Links
from coldlink.graph.relations import invert_relation
from coldlink.models.filt import concepts
from coldlink.models.filt.encoders import GraphExtent, QueryContext
from coldlink.models.filt.network import EncodedNewcomers, FiltNetwork
from coldlink.models.filt.settings import FiltSettings
from coldlink.models.nn.embedding_training import EmbeddingSettings
from coldlink.models.nn.functional import apply_dropout, gather_rows, multiply_complex, scale_rows
from coldlink.models.nn.interactions import ComplExInteraction
from coldlink.models.nn.losses import adjust_negative_scores, compute_hinge_loss, compute_softmax_loss
from coldlink.models.nn.optimizers import Adam, MovingAverage
from coldlink.models.nn.pretraining import list_static_links, pretrain_embeddings
from coldlink.models.nn.training import Trainer
from coldlink.sampling.episodes import Episode, Support, build_episode_sampler
from coldlink.sampling.negatives import NegativeSampler
from coldlink.utils.arrays import Array

_MAX_GRADIENT_NORM = 1.0
_PRETRAINING_NEGATIVES = 256


class FiltCheckpoint(NamedTuple):
    """A frozen copy of the network, and the tables `entities`, `relations` and `concepts` for prediction."""

    network: FiltNetwork
    tables: Mapping[str, Tensor]


class EpisodeNegatives(NamedTuple):
    """The corrupting entities e^- of an episode."""

    known_ids: Array  # [groups, known negatives]
    newcomer_rows: Array  # [newcomer negatives]: rows of the episode's support, shared by all groups


class FiltTrainer(Trainer[FiltCheckpoint]):
    """Pretrains ComplEx on the background graph when it is created, and meta-trains one episode a step."""

    def __init__(
        self, graph: Graph, settings: FiltSettings, rng: np.random.Generator, device: torch.device
    ) -> None:
        self.settings = settings
        self.rng = rng
        self.device = device
        background, self.episode_sampler = build_episode_sampler(graph, settings, rng)
        self.episode_size, step_count = self.episode_sampler.compute_schedule(graph, settings)
        self.negative_sampler = NegativeSampler(graph.degrees, settings.popularity_power)
        self.static_links = list_static_links(graph)

        # Only background entities contribute to a concept's embedding.
        memberships = graph.concepts.get_memberships()
        background_memberships = memberships[background.degrees[memberships.entity] > 0]
        concept_count = len(graph.concepts.labels)
        self.is_known_concept = np.bincount(background_memberships.concept, minlength=concept_count) > 0
        self.concept_neighborhoods = concepts.group_entities_by_concept(
            background_memberships, len(graph.entities), concept_count, device
        )
        self.concept_sets = concepts.group_concepts_by_entity(
            memberships[graph.degrees[memberships.entity] > 0],
            np.arange(len(graph.entities)),
            self.is_known_concept,
            device,
        )

        pretraining_settings = _build_pretraining_settings(settings)
        tables = pretrain_embeddings(graph, background, ComplExInteraction(), pretraining_settings, device)
        self.entities = tables["entities"]  # h_e: [entities, dim]
        self.relations = tables["relations"]  # h_r: [directed relations, dim]
        self.network = FiltNetwork(settings, GraphExtent.from_graph(graph), rng).to(device)
        weights = tables | dict(self.network.named_parameters())
        self.moving_average = MovingAverage(weights, settings.average_decay)
        optimizer = Adam(weights.values(), settings.learning_rate, _MAX_GRADIENT_NORM)
        checkpoint_steps = range(0, step_count, settings.validate_every)
        super().__init__("Meta-training FILT", [optimizer], step_count, checkpoint_steps)

    def run_step(self, step: int) -> None:
        if step % self.settings.concept_refresh == 0:
            self.update_concept_embeddings()
        super().run_step(step)
        self.moving_average.update_weights(step)

    def update_concept_embeddings(self) -> None:
        """Recompute h_c. It is differentiable only if it is recomputed for every episode."""
        with torch.set_grad_enabled(self.settings.concept_refresh == 1):
            self.concept_embeddings = concepts.compute_concept_embeddings(
                self.entities, self.concept_neighborhoods
            )

    def compute_loss(self, step: int) -> Tensor | None:
        shot_range = (self.settings.min_shots, self.settings.max_shots)
        episode = self.episode_sampler.sample_episode(
            self.rng, self.episode_size, shot_range, self.settings.most_queries
        )
        return self.compute_episode_loss(episode) if len(episode.queries) else None

    def compute_episode_loss(self, episode: Episode) -> Tensor:
        """Return equation 5, or the sampled softmax loss, averaged over the episode's queries."""
        settings = self.settings
        support = episode.support
        is_newcomer = np.zeros(len(self.entities), bool)
        is_newcomer[support.entity] = True
        queries = self._sample_query_groups(episode, is_newcomer)  # Columns are [groups, queries].
        group_count = len(queries)
        negatives = self._sample_negatives(support.entity, is_newcomer, group_count)

        # Section 4.1: the upper branch, once for each distinct entity.
        id_arrays = [support.entity, support.other, queries.entity, queries.other, negatives.known_ids]
        inputs, information, rows = self._embed_entities(id_arrays, is_newcomer)
        newcomer_rows, neighbor_rows, head_rows, tail_rows, negative_rows = rows

        # Section 4.2: the graph encoder and the lower branch. `heads` and `tails` are [groups, queries, dim].
        newcomers = self._encode_newcomers(
            support, gather_rows(inputs, neighbor_rows), gather_rows(information, newcomer_rows)
        )
        context = QueryContext(queries.time, gather_rows(self.relations, queries.relation))
        heads = newcomers.gather_embeddings(inputs, head_rows, queries.entity, context)
        heads = apply_dropout(heads, settings.dropout, self.rng)
        tails = newcomers.gather_embeddings(inputs, tail_rows, queries.other, context)

        # Section 4.3: the ComplEx score Re <h_s, h_r, conj(h_o)>, as the real dot product of h_s h_r and h_o.
        query_embeddings = multiply_complex(heads, context.relation)
        positive_scores = (query_embeddings * tails).sum(dim=-1, keepdim=True)  # [groups, queries, 1]
        negative_scores = query_embeddings @ gather_rows(inputs, negative_rows).mT
        if len(negatives.newcomer_rows):
            flat_context = QueryContext(context.time.ravel(), context.relation.flatten(end_dim=1))
            newcomer_scores = newcomers.score_candidates(
                negatives.newcomer_rows, query_embeddings.flatten(end_dim=1), flat_context
            )
            negative_scores = torch.cat(
                [negative_scores, newcomer_scores.unflatten(0, queries.time.shape)], -1
            )
        newcomer_ids = np.tile(support.entity[negatives.newcomer_rows], (group_count, 1))
        negative_ids = np.hstack([negatives.known_ids, newcomer_ids])[:, None]  # [groups, 1, negatives]

        if settings.loss == "hinge":
            adjust_negative_scores(negative_scores, negative_ids, queries.other)
            return compute_hinge_loss(positive_scores, negative_scores, settings.margin)  # Equation 5.
        correction = self.negative_sampler.compute_logit_correction(negative_ids, settings.negatives)
        adjust_negative_scores(negative_scores, negative_ids, queries.other, correction)
        return compute_softmax_loss(positive_scores, negative_scores)

    @torch.no_grad()
    def build_checkpoint(self) -> FiltCheckpoint:
        """Return the averaged weights, with the upper branch already applied to `entities`."""
        weights = self.moving_average.weights
        network = FiltNetwork.from_weights(self.settings, self.network.encoder.extent, weights)
        entities = weights["entities"]
        concept_embeddings = concepts.compute_concept_embeddings(entities, self.concept_neighborhoods)
        information = self._compute_concept_information(
            entities, np.arange(len(entities)), concept_embeddings
        )
        tables = {
            "entities": network.apply_upper_branch(entities, information),
            "relations": weights["relations"].clone(),
            "concepts": concept_embeddings,
        }
        return FiltCheckpoint(network, tables)

    def _sample_query_groups(self, episode: Episode, is_newcomer: Array) -> Links:
        """Return the episode's queries and some of known entities, shuffled into groups of equal size.

        The few queries that remain are dropped.
        """
        sampled_rows = self.rng.integers(len(self.static_links), size=self.settings.known_queries)
        sampled_links = self.static_links[sampled_rows]
        queries = episode.queries.concatenate(sampled_links[~is_newcomer[sampled_links.entity]])
        group_count = min(self.settings.negative_groups, len(queries))
        remainder = len(queries) % group_count
        return queries[self.rng.permutation(len(queries))[remainder:].reshape(group_count, -1)]

    def _sample_negatives(
        self, newcomer_ids: Array, is_newcomer: Array, group_count: int
    ) -> EpisodeNegatives:
        """Return `settings.negatives` entities for each group. Newcomers keep their sampling probability."""
        sampler = self.negative_sampler
        probabilities = sampler.probabilities[newcomer_ids]
        newcomer_count = self.rng.binomial(self.settings.negatives, min(1, probabilities.sum()))
        known_ids = sampler.sample_entities(self.rng, (group_count, self.settings.negatives - newcomer_count))
        while (is_rejected := is_newcomer[known_ids]).any():
            known_ids[is_rejected] = sampler.sample_entities(self.rng, int(is_rejected.sum()))
        rows = self.rng.choice(len(newcomer_ids), newcomer_count, p=probabilities / probabilities.sum())
        return EpisodeNegatives(known_ids, rows)

    def _embed_entities(
        self, id_arrays: list[Array], is_newcomer: Array
    ) -> tuple[Tensor, Tensor, list[Array]]:
        """Return the upper branch's output and h_e^C of the distinct ids, and each array's rows in them.

        A newcomer's h_e is zero.
        """
        is_used = np.zeros_like(is_newcomer)
        for ids in id_arrays:
            is_used[ids] = True
        distinct_ids = np.flatnonzero(is_used)
        row_by_id = np.empty(len(is_used), np.int64)
        row_by_id[distinct_ids] = np.arange(len(distinct_ids))
        entities = scale_rows(gather_rows(self.entities, distinct_ids), ~is_newcomer[distinct_ids])
        information = self._compute_concept_information(entities, distinct_ids, self.concept_embeddings)
        inputs = self.network.apply_upper_branch(entities, information)
        return inputs, information, [row_by_id[ids] for ids in id_arrays]

    def _encode_newcomers(self, support: Support, neighbors: Tensor, information: Tensor) -> EncodedNewcomers:
        """Run the aggregation steps. In the second, a neighbor that is a newcomer has its first encoding."""
        relations = gather_rows(self.relations, invert_relation(support.relation))
        newcomers = self.network.encode_newcomers(support, neighbors, relations, information)
        if self.settings.aggregation_steps == 2:
            context = QueryContext(support.time, relations)
            neighbors = newcomers.substitute_embeddings(neighbors, support.other, context)
            newcomers = self.network.encode_newcomers(support, neighbors, relations, information)
        return newcomers

    def _compute_concept_information(
        self, entity_embeddings: Tensor, entity_ids: Array, concept_embeddings: Tensor
    ) -> Tensor:
        concept_sets = self.concept_sets.select_groups(entity_ids)
        return concepts.compute_concept_information(entity_embeddings, concept_sets, concept_embeddings)


def _build_pretraining_settings(settings: FiltSettings) -> EmbeddingSettings:
    return EmbeddingSettings(
        seed=settings.seed,
        size=settings.size,
        epochs=settings.pretraining_epochs,
        most_steps=settings.pretraining_steps,
        negatives=_PRETRAINING_NEGATIVES,
        penalty=settings.n3_weight,
    )
