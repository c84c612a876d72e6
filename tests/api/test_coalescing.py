import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink.api.coalescing import predict_known_queries
from coldlink.api.queries import QueryFields


@pytest.fixture
def predictor():
    orders = [(index % 5, f"p{index % 7}", f"2024-01-{1 + index % 9:02}") for index in range(20)]
    table = pl.DataFrame(orders, ["customer_id", "product_id", "time"], orient="row")
    return coldlink.api.open_source(table)


@pytest.mark.parametrize("new", [None, "pair"])
def test_predict_known_queries_equals_a_call_for_each(predictor, new):
    calls = [
        QueryFields(1),
        QueryFields(object="p2", time="2024-01-09 12:30"),
        QueryFields(3, time="2024-01-05"),
    ]

    tables = predict_known_queries(predictor.snapshot, calls, 3, new)

    for fields, table in zip(calls, tables, strict=True):
        assert_frame_equal(table, predictor.predict(**fields._asdict(), top=3, new=new), check_exact=True)


def test_predict_known_queries_leaves_out_queries_with_an_error_or_a_warning(predictor):
    other_calls = [
        *(QueryFields(), QueryFields(1, object="p2"), QueryFields(99), QueryFields(object="P2")),
        *(QueryFields(1, "unknown"), QueryFields(1, time="soon"), QueryFields(1, time="2030-01-01")),
    ]

    *other_tables, table = predict_known_queries(predictor.snapshot, [*other_calls, QueryFields(1)], 3, None)

    assert other_tables == [None] * len(other_calls)
    assert len(table) == 3


def test_predict_known_queries_does_not_turn_integer_ids_into_text(predictor):
    predictor.add({"customer_id": "guest", "product_id": "p1", "time": "2024-01-09"})

    assert (
        predict_known_queries(predictor.snapshot, [QueryFields(1), QueryFields("guest")], 3, None)
        == [None] * 2
    )
