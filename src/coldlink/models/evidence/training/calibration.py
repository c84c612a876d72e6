"""Calibration of an ensemble's probabilities on held-out queries, by coordinate descent on a grid."""

import numpy as np

from coldlink.models.evidence.kernels.mlp import MlpEnsemble
from coldlink.models.evidence.scoring import flatten_logits
from coldlink.models.evidence.training.dataset import TrainingSet
from coldlink.models.evidence.training.loss import Targets, compute_cross_entropy
from coldlink.models.evidence.training.network import RankingNetwork, export_ensemble
from coldlink.utils.arrays import Array, split_into_slices

_MIN_QUERIES = 64
_BLOCK_SIZE = 128
_ROUNDS = 3
_GRID = frozendict(
    flattening=tuple(step / 10 for step in range(10)),
    inverse_temperature=tuple(step / 20 for step in range(12, 27)),
    residual_offset=tuple(step / 8 for step in range(-8, 9)),
)


def calibrate_ensemble(
    networks: list[RankingNetwork],
    training_set: TrainingSet,
    targets: Targets,
    rows: Array,
    is_flattened: bool,
) -> tuple[MlpEnsemble, float]:
    """Return `networks` and a flattening, with the values of `_GRID` that minimize the loss on `rows`."""
    ensemble = export_ensemble(networks)
    if len(rows) < _MIN_QUERIES:
        return ensemble, 0.0

    def compute_mean_logits(block: slice) -> Array:
        inputs = training_set.features[rows[block]], training_set.query_features[rows[block]]
        return np.mean([network.run_forward(*inputs).logits for network in networks], axis=0)

    logits = np.concatenate([*map(compute_mean_logits, split_into_slices(len(rows), _BLOCK_SIZE))])
    targets = targets.select_queries(rows)
    is_residual = np.eye(logits.shape[1], dtype=np.float32)[-1]
    is_class = (targets.class_sizes + is_residual) > 0

    def compute_loss(flattening: float, inverse_temperature: float, residual_offset: float) -> float:
        scaled_logits = inverse_temperature * (logits + residual_offset * is_residual)
        return compute_cross_entropy(flatten_logits(scaled_logits, is_class, flattening), targets)[0]

    best = {"flattening": 0.0, "inverse_temperature": 1.0, "residual_offset": 0.0}
    for name in [name for name in _GRID if is_flattened or name != "flattening"] * _ROUNDS:
        best = min((best | {name: value} for value in _GRID[name]), key=lambda values: compute_loss(**values))
    residual_weights = ensemble.residual_weights.copy()
    residual_weights[:, -1] += best["residual_offset"]
    scale = best["inverse_temperature"]
    ensemble = ensemble._replace(
        output_weights=scale * ensemble.output_weights, residual_weights=scale * residual_weights
    )
    return ensemble, best["flattening"]
