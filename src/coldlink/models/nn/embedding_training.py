"""Training of embedding tables with any `Interaction`: for the embedding baselines, and for pretraining."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from coldlink.graph import Graph, Links
from coldlink.graph.relations import to_base_relation, to_directed_relation
from coldlink.models.base import Settings
from coldlink.models.nn.checkpoint_cache import Tables
from coldlink.models.nn.functional import gather_rows, set_rows, to_float_tensor, to_index_tensor
from coldlink.models.nn.interactions import Interaction
from coldlink.models.nn.losses import adjust_negative_scores, compute_softmax_loss
from coldlink.models.nn.optimizers import AdagradTable
from coldlink.models.nn.training import (
    Trainer,
    compute_checkpoint_steps,
    iter_shuffled_batches,
    require_training_facts,
)
from coldlink.models.validation import require_setting, validate_setting_types
from coldlink.sampling.negatives import NegativeSampler
from coldlink.utils.arrays import Array

# Of the self-adversarial weighting of negatives (Sun et al., 2019).
_ADVERSARIAL_INVERSE_TEMPERATURE = 0.5
# The softmax loss samples negatives by this power of their degree. The other losses sample uniformly.
_SOFTMAX_SAMPLING_POWER = 0.5
# A step is large if its scores take this many multiplications, which is several milliseconds on one core.
_LARGE_STEP_MULTIPLICATIONS = 300_000_000


@dataclass(frozen=True)
class EmbeddingSettings(Settings):
    """The settings of `complex`, `bique`, `tntcomplex`, `telm`, `tero` and their `-fair` variants."""

    size: int = 200
    """The embedding dimension of an entity, in real numbers."""
    epochs: int = 30
    most_steps: int = 3_000
    """Training ends after `epochs` or `most_steps`, whichever comes first."""
    batch: int = 1_000
    learning_rate: float = 0.1
    checkpoints: int = 5

    loss: Literal["softmax", "logistic", "adversarial"] = "softmax"
    negatives: int = 512
    """Negatives per batch for the softmax loss, or 0 for all entities. For the other losses, per fact."""
    margin: float = 0.0
    """The margin of the adversarial loss."""
    penalty: float = 0.01
    """The weight of the N3 regularizer, or of the L2 regularizer under the logistic loss."""
    smoothness: float = 0.01
    """The weight of the temporal regularizer."""
    steps_per_time: int = 1
    """The number of time steps that share a time embedding."""
    warm_share: float = 0.0
    """For this fraction of training, the middle half of each embedding is zero, so that TeLM is complex."""

    def __post_init__(self) -> None:
        validate_setting_types(self, ("negatives", "epochs", "most_steps"))
        has_negatives = self.negatives > 0 or self.loss == "softmax"
        require_setting(self, "negatives", has_negatives, "above 0 for this loss")
        require_setting(self, "warm_share", self.warm_share < 1, "below 1")


def compute_time_centers(graph: Graph, interaction: Interaction, settings: EmbeddingSettings) -> Array:
    """Return the time of each time embedding: the mean of `steps_per_time` steps that have facts."""
    if not interaction.is_temporal:
        return np.zeros(1)
    step_times, _ = graph.facts.count_per_step(graph.axis)
    bin_ids = np.arange(len(step_times)) // settings.steps_per_time
    return np.bincount(bin_ids, step_times) / np.bincount(bin_ids)


def find_nearest_centers(time_centers: Array, times: Array) -> Array:
    """Return the index of the nearest of the sorted `time_centers` for each of `times`."""
    midpoints = (time_centers[1:] + time_centers[:-1]) / 2
    return np.searchsorted(midpoints, times)


def train_embeddings(
    graph: Graph, links: Links, interaction: Interaction, settings: EmbeddingSettings, device: torch.device
) -> Iterator[Tables]:
    """Train lazily on the `links` of `graph`, and yield the tables, uncopied, at each checkpoint."""
    multiple = interaction.component_count
    require_setting(settings, "size", settings.size % multiple == 0, f"a multiple of {multiple}")
    require_training_facts(graph)
    yield from EmbeddingTrainer(graph, links, interaction, settings, device).iter_checkpoints()


class EmbeddingTrainer(Trainer[Tables]):
    """Trains the tables `entities`, directed `relations`, `times` and TeLM's `drift` with Adagrad."""

    def __init__(
        self,
        graph: Graph,
        links: Links,
        interaction: Interaction,
        settings: EmbeddingSettings,
        device: torch.device,
    ) -> None:
        self.interaction = interaction
        self.settings = settings
        self.device = device
        self.rng = np.random.default_rng(settings.seed)
        self.axis = graph.axis
        self.time_centers = compute_time_centers(graph, interaction, settings)
        self.known_entity_ids = np.flatnonzero(graph.degrees)
        sampling_power = _SOFTMAX_SAMPLING_POWER if settings.loss == "softmax" else 0
        self.negative_sampler = NegativeSampler(graph.degrees, sampling_power)
        is_known_relation = np.repeat(graph.relation_counts > 0, 2)
        self.tables = {
            "entities": self._initialize_table(graph.degrees > 0),
            "relations": self._initialize_table(is_known_relation, interaction.relation_part_count),
            "times": self._initialize_table(np.ones(len(self.time_centers), bool)),
            "drift": self._initialize_table(np.zeros(1, bool)),
        }

        batch_size = min(settings.batch, len(links))
        self.batches = iter_shuffled_batches(links, batch_size, self.rng)
        step_count = min(settings.most_steps, settings.epochs * (len(links) // batch_size))
        negative_count = settings.negatives or len(self.known_entity_ids)
        self.has_large_steps = batch_size * negative_count * settings.size >= _LARGE_STEP_MULTIPLICATIONS
        self.warmup_step_count = int(settings.warm_share * step_count)
        self._saved_middles: Tables = {}
        super().__init__(
            f"Training {type(interaction).__name__.removesuffix('Interaction')}",
            list(self.tables.values()),
            step_count,
            compute_checkpoint_steps(step_count, settings.checkpoints),
        )

    def run_step(self, step: int) -> None:
        if self.warmup_step_count and step == 0:
            self._start_warmup()
        elif self.warmup_step_count and step == self.warmup_step_count:
            self._finish_warmup()
        super().run_step(step)

    def compute_loss(self, step: int) -> Tensor:
        batch = next(self.batches)
        times = self.tables["times"].select_all_rows()
        drift = self.tables["drift"].select_all_rows()
        time_ids = find_nearest_centers(self.time_centers, self.axis.floor_to_step(batch.time))
        time = gather_rows(times, time_ids)  # [facts, dim]
        relation_ids = batch.relation
        if not self.interaction.is_directed:
            relation_ids = to_directed_relation(to_base_relation(relation_ids))
        relation = self.tables["relations"].select_rows(relation_ids)
        if self.settings.loss == "softmax":
            loss = self._compute_softmax_loss(batch, relation, time)
        else:
            loss = self._compute_corruption_loss(batch, relation, time)
        if self.settings.smoothness and len(times) > 1:
            temporal_regularizer = self.interaction.compute_temporal_regularizer(times, drift)
            loss = loss + self.settings.smoothness * temporal_regularizer / (len(times) - 1)
        return loss

    def build_checkpoint(self) -> Tables:
        return {name: table.embeddings for name, table in self.tables.items()}

    def _initialize_table(self, is_random: Array, part_count: int = 1) -> AdagradTable:
        """Return a table whose rows are normally distributed where `is_random`, and zero elsewhere."""
        width = part_count * self.settings.size
        values = self.rng.normal(0, self.interaction.initial_std, (is_random.sum(), width))
        embeddings = torch.zeros(len(is_random), width, device=self.device)
        set_rows(embeddings, np.flatnonzero(is_random), to_float_tensor(values, self.device))
        return AdagradTable(embeddings, self.settings.learning_rate)

    def _start_warmup(self) -> None:
        """Zero the middle half of each embedding. It then gets no gradient, and stays zero."""
        for name, table in self.tables.items():
            middle = self._get_middle_half(table)
            self._saved_middles[name] = torch.zeros_like(middle) if name == "entities" else middle.clone()
            middle.zero_()

    def _finish_warmup(self) -> None:
        """Restore the initial middle halves, except those of entities, and the full learning rate."""
        for name, table in self.tables.items():
            self._get_middle_half(table).copy_(self._saved_middles.pop(name))
            table.reset_state()

    def _get_middle_half(self, table: AdagradTable) -> Tensor:
        return table.embeddings[:, self.settings.size // 4 : self.settings.size * 3 // 4]

    def _compute_softmax_loss(self, batch: Links, relation: Tensor, time: Tensor) -> Tensor:
        """Return the cross-entropy against negatives that the whole batch shares, plus the N3 regularizer."""
        sample_count = self.settings.negatives
        is_sampled = 0 < sample_count < len(self.known_entity_ids)
        if is_sampled:
            negative_ids = self.negative_sampler.sample_entities(self.rng, sample_count)
        else:
            negative_ids = self.known_entity_ids
        entity_ids = np.concatenate([batch.entity, batch.other, negative_ids])
        entities = self.tables["entities"].select_rows(entity_ids)
        head, tail, negatives = entities.split([len(batch), len(batch), len(negative_ids)])
        query_embeddings = self.interaction.compute_query_embedding(head, relation, time)
        negative_scores = query_embeddings @ negatives.T  # [facts, negatives]
        if is_sampled:
            correction = self.negative_sampler.compute_logit_correction(negative_ids, sample_count)
            adjust_negative_scores(negative_scores, negative_ids, batch.other, correction)
            positive_scores = (query_embeddings * tail).sum(dim=1, keepdim=True)
            loss = compute_softmax_loss(positive_scores, negative_scores)
        else:
            answer_columns = np.searchsorted(negative_ids, batch.other)
            loss = cross_entropy(negative_scores, to_index_tensor(answer_columns, self.device))
        regularizer = self.interaction.compute_regularizer(head, relation, time, tail)
        return loss + self.settings.penalty * regularizer / len(batch)

    def _compute_corruption_loss(self, batch: Links, relation: Tensor, time: Tensor) -> Tensor:
        """Return the logistic or adversarial loss of each fact against copies with one end replaced."""
        negative_ids = self.negative_sampler.sample_entities(
            self.rng, (self.settings.negatives, len(batch))
        ).T
        # The negatives replace the tail and the head in turn.
        id_blocks = [batch.entity[:, None], batch.other[:, None], negative_ids[:, 1::2], negative_ids[:, ::2]]
        entities, rows = self.tables["entities"].select_distinct_rows(np.hstack(id_blocks))
        scores = self.interaction.score_corruptions(entities, rows, relation, time) + self.settings.margin
        positive_scores, negative_scores = scores.tensor_split([1], dim=1)
        positive_losses = softplus(-positive_scores[:, 0])  # [facts]
        negative_losses = softplus(negative_scores)  # [facts, negatives]
        if self.settings.loss == "adversarial":
            adversarial_weights = (_ADVERSARIAL_INVERSE_TEMPERATURE * negative_scores).softmax(dim=1)
            return (positive_losses + (adversarial_weights * negative_losses).sum(dim=1)).mean() / 2

        # The L2 regularizer counts an end once for the fact, and once for each copy that keeps it.
        use_counts = np.ones(rows.shape[1])
        use_counts[:2] += [id_blocks[3].shape[1], id_blocks[2].shape[1]]
        mean_squares = gather_rows(entities.square().mean(dim=1), rows).mean(dim=0)  # [2 + negatives]
        entity_l2 = mean_squares @ to_float_tensor(use_counts, self.device)
        regularizer = entity_l2 / (1 + self.settings.negatives) + relation.square().mean()
        loss = torch.column_stack([positive_losses, negative_losses]).mean()
        return loss + 2 * self.settings.penalty * regularizer
