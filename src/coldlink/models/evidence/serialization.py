"""The stored form of statistics and weights, in model files and in the pretrained weights.

Weights are stored with the names of their features. A feature that they lack gets the weight 0.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from coldlink.exceptions import ColdlinkError
from coldlink.graph.time_axis import MAX_TIME
from coldlink.models.base import State
from coldlink.models.evidence.factors import FACTOR_COUNT
from coldlink.models.evidence.hazard import HazardNetwork
from coldlink.models.evidence.kernels.mlp import MlpEnsemble
from coldlink.models.evidence.options import MAX_LIMITS, TraversalOptions, fits_workspace
from coldlink.models.evidence.schema import FEATURE_NAMES, PRERANKER_FEATURE_COUNT, QUERY_FEATURE
from coldlink.models.evidence.statistics import Statistics
from coldlink.models.evidence.topics import TextEncoder
from coldlink.models.evidence.weights import Weights
from coldlink.utils.arrays import Array

PRETRAINED_PATH = Path(__file__).with_name("pretrained.safetensors")

# The stored key of each field whose name differs from it. The keys must not change. An array of `Weights` is
# stored under "<network's key>/<array's key>".
_STORED_KEYS: Mapping[type, Mapping[str, str]] = frozendict(
    {
        Statistics: frozendict(
            time_unit="unit",
            most_frequent_relation="commonest",
            relation_rows="rows",
            relation_shares="shares",
            relation_affinity="kin",
            idf_squared="rarity",
            homophily="bond",
            relation_homophily="inward",
        ),
        Weights: frozendict(preranker="screen", hazard="head"),
        MlpEnsemble: frozendict(
            first_weights="first",
            second_weights="second",
            third_weights="third",
            bias_weights="context",
            output_weights="last",
            residual_weights="rest",
        ),
        HazardNetwork: frozendict(
            hidden_weights="first",
            hidden_bias="first_bias",
            output_weights="last",
            output_bias="last_bias",
            skip_weights="skip",
        ),
    }
)

_LOG_HAZARD_PREFIX = "log_head/"

# The features of weights that were stored without names.
_UNNAMED_FEATURES = frozendict(
    features=[name for name in FEATURE_NAMES if not name.startswith(("votes.", "history."))],
    query_features=QUERY_FEATURE._fields[: QUERY_FEATURE.is_inverse],
)


def serialize_statistics(statistics: Statistics) -> State:
    values = _serialize_record(statistics)
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    return State({key: value for key, value in values.items() if key not in arrays}, arrays)


def deserialize_statistics(state: State) -> Statistics:
    """Return the statistics in `state`. Those that it lacks get values that have no effect."""
    defaults = {
        "repeat_rates": np.zeros_like(state.arrays["shares"]),
        "has_repeats": True,
        "counts_votes": False,
        "max_idle_time": float(MAX_TIME),
        "factor_entities": np.empty(0, np.int32),
        "factors": np.empty((0, 2, FACTOR_COUNT), np.float32),
        "leading_factor_rows": np.empty((2, 0), np.int32),
        "factor_time": float(MAX_TIME),
    }
    return _deserialize_record(Statistics, defaults | state.meta | state.arrays)


def serialize_options(options: TraversalOptions) -> dict[str, Any]:
    encoder_name = options.encoder and options.encoder.name
    return {"names": options.use_names, "limits": options.limits._asdict(), "text_encoder": encoder_name}


def deserialize_options(meta: Mapping[str, Any]) -> TraversalOptions:
    """Return the options in `meta`.

    Raises:
        ColdlinkError: A limit exceeds the memory of a traversal.
    """
    limits, encoder_name = MAX_LIMITS._replace(**meta.get("limits", {})), meta.get("text_encoder")
    if not fits_workspace(limits):
        raise ColdlinkError("The model reads more facts than this version can. Fit the model again.")
    return TraversalOptions(meta["names"], limits, TextEncoder(encoder_name) if encoder_name else None)


def serialize_weights(weights: Weights) -> State:
    """Return the names of the features, the scalars, and the arrays of all networks by their stored keys."""
    arrays = {
        f"{network_key}/{array_key}": array
        for network_key, network in _serialize_record(weights).items()
        if isinstance(network, MlpEnsemble | HazardNetwork)
        for array_key, array in _serialize_record(network).items()
    }
    names = {"features": list(FEATURE_NAMES), "query_features": list(QUERY_FEATURE._fields)}
    return State(names | {"flattening": weights.flattening}, arrays)


def deserialize_weights(state: State) -> Weights:
    """Return the weights in `state`, for the features of `schema`.

    Raises:
        ColdlinkError: They read a feature that this version does not compute.
    """
    names = _UNNAMED_FEATURES | state.meta

    def read_network(field: str, network_type: type[Any]) -> Any:
        prefix = f"{_get_stored_key(Weights, field)}/"
        is_stored = any(key.startswith(prefix) for key in state.arrays)
        return _deserialize_record(network_type, state.arrays, prefix) if is_stored else None

    def read_ensemble(field: str, features: Sequence[str]) -> Any:
        if (ensemble := read_network(field, MlpEnsemble)) is None:
            return None
        stored_features = names["features"][: ensemble.first_weights.shape[1]]
        # The last row of the bias weights is the constant term.
        bias_inputs, stored_bias_inputs = (*QUERY_FEATURE._fields, ""), (*names["query_features"], "")
        return ensemble._replace(
            first_weights=_reorder_inputs(ensemble.first_weights, stored_features, features),
            bias_weights=_reorder_inputs(ensemble.bias_weights, stored_bias_inputs, bias_inputs),
        )

    return Weights(
        preranker=read_ensemble("preranker", FEATURE_NAMES[:PRERANKER_FEATURE_COUNT]),
        ranker=read_ensemble("ranker", FEATURE_NAMES),
        unseen_ranker=read_ensemble("unseen_ranker", FEATURE_NAMES[:PRERANKER_FEATURE_COUNT]),
        hazard=read_network("hazard", HazardNetwork),
        flattening=state.meta.get("flattening", 0.0),
    )


def save_weights_file(weights: Weights, log_hazard: HazardNetwork | None, path: Path) -> None:
    """Write pretrained `weights`, and the network that replaces their hazard network on a log."""
    state = serialize_weights(weights)
    log_arrays = _serialize_record(log_hazard) if log_hazard else {}
    arrays = state.arrays | {_LOG_HAZARD_PREFIX + key: array for key, array in log_arrays.items()}
    save_file(arrays, path, {"names": json.dumps(state.meta)})


def load_pretrained_weights(*, for_log: bool = False) -> Weights:
    with safe_open(PRETRAINED_PATH, "numpy") as file:
        arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        weights = deserialize_weights(State(json.loads(file.metadata()["names"]), arrays))
    if for_log and any(key.startswith(_LOG_HAZARD_PREFIX) for key in arrays):
        return weights._replace(hazard=_deserialize_record(HazardNetwork, arrays, _LOG_HAZARD_PREFIX))
    return weights


def _reorder_inputs(weights: Array, stored_names: Sequence[str], names: Sequence[str]) -> Array:
    """Return `weights` [networks, stored names, units] with a row for each of `names`."""
    rows = {name: row for row, name in enumerate(names)}
    if weights.shape[1] != len(stored_names) or not rows.keys() >= set(stored_names):
        raise ColdlinkError(
            "The weights were trained on other features than this version computes. Fit the model again."
        )
    reordered = np.zeros((len(weights), len(names), weights.shape[2]), np.float32)
    reordered[:, [rows[name] for name in stored_names]] = weights
    return reordered


def _get_stored_key(record_type: type, field: str) -> str:
    return _STORED_KEYS[record_type].get(field, field)


def _serialize_record(record: Statistics | Weights | MlpEnsemble | HazardNetwork) -> dict[str, Any]:
    return {_get_stored_key(type(record), field): value for field, value in record._asdict().items()}


def _deserialize_record(record_type: type[Any], values: Mapping[str, Any], prefix: str = "") -> Any:
    """Return the record whose fields are in `values`, each under `prefix` and its stored key."""
    return record_type(
        *(values[prefix + _get_stored_key(record_type, field)] for field in record_type._fields)
    )
