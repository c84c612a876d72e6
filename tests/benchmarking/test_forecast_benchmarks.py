"""`benchmark` under the protocols that split by time."""

import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink.datasets import synthetic


@pytest.fixture(scope="module")
def graph():
    return synthetic.generate_graph(2_000)


def test_emerging_protocol_has_a_row_for_each_kind_of_answer(graph, tmp_path):
    options = {"protocol": "emerging", "concepts": False, "records": tmp_path, "against": "popularity"}

    table = coldlink.benchmark(graph, ["popularity", "recurrency"], **options)

    rows = table.filter(model="recurrency")
    assert rows["filter"].to_list() == ["raw", "raw-known", "raw-unseen"]
    assert rows["queries"][0] == rows["queries"][1:].sum()
    assert rows["inputs"][0] == "facts"
    assert rows["mrr"].is_between(0, 1, closed="none").all()
    assert_frame_equal(coldlink.results(tmp_path, "popularity"), table)


def test_tgb_protocol_hides_facts_of_own_batch(graph):
    live, batched = (
        coldlink.benchmark(graph, "recurrency", protocol="tgb", batch_size=size) for size in (None, 500)
    )

    assert live["filter"].to_list() == ["time-aware"]
    assert live["queries"][0] == batched["queries"][0]
    assert live["mrr"][0] > batched["mrr"][0]
