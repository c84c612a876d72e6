import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlink.utils import arrays

integer_lists = st.lists(st.integers(0, 6), max_size=20)


@given(integer_lists)
def test_sort_indices_is_stable(keys):
    assert arrays.sort_indices(np.array(keys, int)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@given(integer_lists.map(sorted))
def test_compute_run_positions_counts_earlier_equal_values(values):
    expected = [values[:index].count(value) for index, value in enumerate(values)]

    assert arrays.compute_run_positions(np.array(values, int)).tolist() == expected


@given(integer_lists.map(sorted), integer_lists)
def test_find_matches_returns_every_equal_pair(values, keys):
    expected = [(i, j) for i, key in enumerate(keys) for j, value in enumerate(values) if key == value]

    key_indices, positions = arrays.find_matches(np.array(values, int), np.array(keys, int))

    assert list(zip(key_indices, positions, strict=True)) == expected


def test_take_or_default_does_not_wrap_negative_indices():
    assert arrays.take_or_default(np.array([5, 6]), np.array([-1, 1, 2]), 0).tolist() == [0, 6, 0]


@pytest.mark.parametrize("length", [5, 5_000])
def test_insert_rows_equals_numpy_insert(length):
    array, indices, values = np.arange(length), np.array([0, 2, 2, length]), np.array([-1, -2, -3, -4])

    assert arrays.insert_rows(array, indices, values).tolist() == np.insert(array, indices, values).tolist()


def test_count_ids_sums_columns():
    assert arrays.count_ids(np.array([0, 3, 3]), np.array([], int), np.array([1, 3])).tolist() == [1, 1, 0, 3]
