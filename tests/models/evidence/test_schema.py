import numpy as np

from coldlink.models.evidence.kernels.simd import WIDTH
from coldlink.models.evidence.schema import (
    ACTIVITY,
    AFFINITY,
    CHANNELS,
    CONTEXT_SET,
    EVIDENCE_KINDS,
    FEATURE_COUNT,
    FEATURE_NAMES,
    GROUP,
    HISTORY,
    PAIR_CHANNELS,
    QUERY_FEATURE,
    VOTE,
    build_feature_mask,
)


def test_build_feature_mask_assigns_each_feature_to_one_kind():
    assert (np.sum([build_feature_mask(kind) for kind in EVIDENCE_KINDS], axis=0) == 1).all()


def test_feature_groups_fill_one_vector_each():
    assert {len(AFFINITY), len(ACTIVITY), len(CHANNELS), len(PAIR_CHANNELS), len(VOTE), len(HISTORY)} == {
        WIDTH
    }


def test_feature_names_are_distinct_and_cover_all_features():
    assert len(set(FEATURE_NAMES)) == len(FEATURE_NAMES) == FEATURE_COUNT


def test_feature_groups_and_masses_follow_context_set_order():
    for index, name in enumerate(CONTEXT_SET._fields):
        assert getattr(GROUP, name) == GROUP.own + index
        assert getattr(QUERY_FEATURE, f"{name}_mass") == QUERY_FEATURE.own_mass + index
