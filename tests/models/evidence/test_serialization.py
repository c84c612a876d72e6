import numpy as np
import pytest
from safetensors.numpy import load_file

import coldlink
from coldlink.models.evidence.schema import FEATURE_COUNT, FEATURE_NAMES
from coldlink.models.evidence.serialization import (
    PRETRAINED_PATH,
    deserialize_weights,
    load_pretrained_weights,
    serialize_weights,
)


def test_serialize_weights_reproduces_pretrained_file():
    arrays = load_file(PRETRAINED_PATH)
    log_arrays = {key.removeprefix("log_"): arrays.pop(key) for key in list(arrays) if key.startswith("log_")}

    assert log_arrays
    np.testing.assert_equal(serialize_weights(load_pretrained_weights()).arrays, arrays)
    np.testing.assert_equal(
        serialize_weights(load_pretrained_weights(for_log=True)).arrays, arrays | log_arrays
    )
    assert PRETRAINED_PATH.stat().st_size < 1_000_000


def test_deserialize_weights_accepts_missing_hazard_network():
    weights = load_pretrained_weights()._replace(hazard=None)

    assert deserialize_weights(serialize_weights(weights)).hazard is None


def test_deserialize_weights_finds_features_by_name_and_zeroes_missing_ones():
    weights = load_pretrained_weights()
    state = serialize_weights(weights)
    # The last feature is dropped, and the two before it are swapped.
    rows = [*range(FEATURE_COUNT - 3), FEATURE_COUNT - 2, FEATURE_COUNT - 3]
    state.meta["features"] = [FEATURE_NAMES[row] for row in rows]
    state.arrays["ranker/first"] = weights.ranker.first_weights[:, rows]

    first_weights = deserialize_weights(state).ranker.first_weights

    np.testing.assert_array_equal(first_weights[:, :-1], weights.ranker.first_weights[:, :-1])
    assert weights.ranker.first_weights[:, -1].any()
    assert not first_weights[:, -1].any()


@pytest.mark.parametrize("key", ["features", "query_features"])
def test_deserialize_weights_rejects_unknown_feature(key):
    state = serialize_weights(load_pretrained_weights())
    state.meta[key][0] = "a later feature"

    with pytest.raises(coldlink.ColdlinkError, match="other features"):
        deserialize_weights(state)
