import pickle
from unittest.mock import patch

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from coldlink.graph import Vocabulary, label_segments

label_lists = st.lists(st.text(max_size=3), max_size=20)


@given(st.lists(st.text(max_size=3), unique=True), st.lists(label_lists, max_size=4), st.booleans())
def test_add_labels_keeps_ids_and_sort_ranks_follow_text(stored, batches, is_searched):
    with patch.object(label_segments, "_MAX_DICTIONARY_LABELS", 0 if is_searched else 100):
        extended = Vocabulary(pl.Series(stored, dtype=pl.String))
        for labels in batches:
            extended = extended.add_labels(pl.Series(labels, dtype=pl.String))
    sorted_labels = sorted(set(stored).union(*batches))

    for vocabulary in (extended, extended.merge_added(), pickle.loads(pickle.dumps(extended))):
        ids = np.arange(len(vocabulary), dtype=np.int32)
        assert vocabulary.get_ids([*stored, None, "absent"]).tolist() == [*range(len(stored)), -1, -1]
        assert vocabulary.get_ids(vocabulary.text).tolist() == ids.tolist()
        for keys in (vocabulary.sort_ranks, vocabulary.get_sort_keys(ids)):
            assert len(set(keys)) == len(keys)
            assert vocabulary.text.gather(np.argsort(keys)).to_list() == sorted_labels


def test_add_labels_shares_earlier_added_labels():
    held = Vocabulary(pl.Series(["a"])).add_labels(pl.Series([f"b{i}" for i in range(100)]))

    extended = held.add_labels(pl.Series(["c"])).add_labels(pl.Series(["d"]))

    assert extended.segments[:-1] == held.segments


def test_has_sorted_ids_accepts_only_ids_of_sorted_prefix():
    vocabulary = Vocabulary(pl.Series(["b", "c", "a"]))

    assert vocabulary.has_sorted_ids(np.array([1, 0]))
    assert not vocabulary.has_sorted_ids(np.array([1, 2]))
