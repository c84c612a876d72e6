"""Training of the pre-ranker and the ranker: a sampled softmax loss, then calibration on held-out data."""

from typing import NamedTuple

import numpy as np

from coldlink.models.evidence.kernels.mlp import MlpEnsemble
from coldlink.models.evidence.kernels.traversal import Traverser
from coldlink.models.evidence.settings import EvidenceSettings
from coldlink.models.evidence.training.calibration import calibrate_ensemble
from coldlink.models.evidence.training.dataset import TrainingSet, build_training_set
from coldlink.models.evidence.training.loss import Targets, compute_cross_entropy, sparsify_gradient
from coldlink.models.evidence.training.network import RankingNetwork, Whitening
from coldlink.models.evidence.training.optimizer import AdamW
from coldlink.models.evidence.training.simulation import QueryBatch, subsample_queries
from coldlink.models.evidence.weights import Weights
from coldlink.utils.arrays import Array, split_into_slices
from coldlink.utils.logging import track_progress
from coldlink.utils.threads import map_parallel, use_single_blas_thread


class Recipe(NamedTuple):
    """How an ensemble is trained."""

    network_count: int
    layer_sizes: tuple[int, int, int]
    variance_smoothing: float
    """See `Whitening.from_sample`."""
    target_steps: int
    """A small training set gets more epochs, to approach this number of steps."""
    is_flattened: bool = True


_PRERANKER_RECIPE = Recipe(1, (16, 16, 16), variance_smoothing=10, target_steps=500, is_flattened=False)
_EVENT_RECIPE = Recipe(2, (32, 32, 32), variance_smoothing=1, target_steps=1_000)
# Logs drift, so a closer fit to their past predicts worse.
_LOG_RECIPE = _EVENT_RECIPE._replace(variance_smoothing=10)
_THOROUGH_NETWORK_COUNT, _THOROUGH_LAYER_SIZES = 4, (64, 32, 16)
_PRERANKER_QUERY_COUNT = 8_000
_MIN_UNSEEN_ANSWERS = 200
# A query for new links has few of its answers in its sample, so its labels sum to far less than 1.
_NEW_LINK_WEIGHT = 6
_WHITENING_QUERY_COUNT = 600

_MIN_EPOCHS, _MAX_EPOCHS = 2, 6
_BATCH_SIZE = 128
_PEAK_LEARNING_RATE = 0.01
_WARMUP_SHARE = 0.05
_ADAM_BETAS = (0.9, 0.98)
_WEIGHT_DECAY = 0.25
# The backward pass samples the candidates whose logit's gradient is below this, which most are.
_GRADIENT_THRESHOLD = 0.15
_STEPS_PER_PROGRESS_UPDATE = 100

# This share of the query entities is held out, but no more than twice this share of the queries.
_HELD_OUT_SHARE = 0.03


def train_rankers(
    traverser: Traverser, batches: list[QueryBatch], settings: EvidenceSettings, rng: np.random.Generator
) -> Weights:
    """Return a pre-ranker, and a ranker of its shortlists that uses only `settings.kinds`."""
    preranker_batches = subsample_queries(batches, _PRERANKER_QUERY_COUNT, rng)
    training_set = build_training_set(traverser, preranker_batches, MlpEnsemble.build_empty())
    preranker, _ = _train_ensemble(training_set, _PRERANKER_RECIPE, rng)

    training_set = build_training_set(traverser, batches, preranker)
    training_set.features[..., settings.list_excluded_features()] = 0
    recipe = _LOG_RECIPE if any(batch.statistics.counts_votes for batch in batches) else _EVENT_RECIPE
    if settings.thorough:
        recipe = recipe._replace(network_count=_THOROUGH_NETWORK_COUNT, layer_sizes=_THOROUGH_LAYER_SIZES)
    ranker, flattening = _train_ensemble(training_set, recipe, rng)
    return Weights(preranker, ranker, unseen_ranker=None, hazard=None, flattening=flattening)


def train_unseen_ranker(
    traverser: Traverser, batches: list[QueryBatch], rng: np.random.Generator
) -> MlpEnsemble | None:
    """Return a ranker of the entities without a fact, or None if `batches` retrieve too few such answers."""
    if not batches:
        return None
    training_set = build_training_set(traverser, batches, MlpEnsemble.build_empty(), samples_unseen=True)
    if np.count_nonzero(training_set.labels[:, :-1]) < _MIN_UNSEEN_ANSWERS:
        return None
    training_set = TrainingSet(*(array[training_set.query_weights > 0] for array in training_set))
    training_set.query_weights[:] /= training_set.query_weights.mean()
    return _train_ensemble(training_set, _PRERANKER_RECIPE, rng)[0]


def _build_targets(training_set: TrainingSet) -> tuple[Targets, Targets]:
    """Return the targets for training, which exclude the filtered candidates, and those for calibration."""
    class_sizes = np.pad(training_set.sample_weights, ((0, 0), (0, 1)), constant_values=1)
    class_sizes[:, -1] = ~training_set.is_new_link
    is_filtered = np.pad(training_set.is_filtered, ((0, 0), (0, 1)))
    labels, weights = training_set.labels, training_set.query_weights
    return (
        Targets(
            labels,
            class_sizes * ~is_filtered,
            weights * np.where(training_set.is_new_link, _NEW_LINK_WEIGHT, 1).astype(np.float32),
        ),
        Targets(labels, class_sizes, weights * ~training_set.is_new_link),
    )


@use_single_blas_thread()
def _train_ensemble(
    training_set: TrainingSet, recipe: Recipe, rng: np.random.Generator
) -> tuple[MlpEnsemble, float]:
    """Train the networks concurrently, and return their calibrated mean and its flattening."""
    entities = training_set.query_entities
    is_held_out = (rng.random(entities.max() + 1) < _HELD_OUT_SHARE)[entities]
    is_held_out &= np.cumsum(is_held_out) <= 2 * _HELD_OUT_SHARE * len(entities)
    rows = np.flatnonzero(~is_held_out & training_set.labels.any(axis=1))
    targets, calibration_targets = _build_targets(training_set)

    sample_rows = rng.permutation(rows)[:_WHITENING_QUERY_COUNT]
    whitening = Whitening.from_sample(
        training_set.features[sample_rows][training_set.sample_weights[sample_rows] > 0],
        recipe.variance_smoothing,
    )
    query_whitening = Whitening.from_sample(training_set.query_features, recipe.variance_smoothing)
    networks = [
        RankingNetwork(whitening, query_whitening, recipe.layer_sizes, rng)
        for _ in range(recipe.network_count)
    ]
    epoch_count = np.clip(round(recipe.target_steps * _BATCH_SIZE / len(rows)), _MIN_EPOCHS, _MAX_EPOCHS)
    # Each network has its own generator, so that the result does not depend on the order of the threads.
    trainers = [
        _Trainer(
            network, training_set, targets, rows, epoch_count, np.random.default_rng(rng.integers(2**63))
        )
        for network in networks
    ]
    for _ in track_progress(range(0, len(trainers[0].batches), _STEPS_PER_PROGRESS_UPDATE), "Training"):
        list(map_parallel(_Trainer.run_steps, trainers))
    return calibrate_ensemble(
        networks, training_set, calibration_targets, np.flatnonzero(is_held_out), recipe.is_flattened
    )


class _Trainer:
    """One network with its optimizer and its own order of the queries `rows`."""

    def __init__(
        self,
        network: RankingNetwork,
        training_set: TrainingSet,
        targets: Targets,
        rows: Array,
        epoch_count: int,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.training_set, self.targets, self.rng = network, training_set, targets, rng
        self.optimizer = AdamW(network.parameters, _ADAM_BETAS, _WEIGHT_DECAY)
        order = np.concatenate([rng.permutation(rows) for _ in range(epoch_count)])
        self.batches = [order[batch] for batch in split_into_slices(len(order), _BATCH_SIZE)]
        self.gradient_threshold = _GRADIENT_THRESHOLD * float(targets.query_weights.mean())

    def run_steps(self) -> None:
        """Train on the next `_STEPS_PER_PROGRESS_UPDATE` batches."""
        features, query_features = self.training_set.features, self.training_set.query_features
        first_step = self.optimizer.step_count
        for rows in self.batches[first_step : first_step + _STEPS_PER_PROGRESS_UPDATE]:
            forward_pass = self.network.run_forward(features[rows], query_features[rows])
            _, logit_gradient = compute_cross_entropy(forward_pass.logits, self.targets.select_queries(rows))
            logit_gradient[:, :-1] = sparsify_gradient(
                logit_gradient[:, :-1], self.gradient_threshold, self.rng
            )
            gradients = self.network.run_backward(forward_pass, logit_gradient)
            progress = (self.optimizer.step_count + 1) / (len(self.batches) + 1)
            # A linear warmup, then a linear decay to 0.
            schedule = min(progress / _WARMUP_SHARE, (1 - progress) / (1 - _WARMUP_SHARE))
            self.optimizer.apply_gradients(gradients, _PEAK_LEARNING_RATE * schedule)
