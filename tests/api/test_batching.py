from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink.datasets import synthetic
from coldlink.models.evidence.model import Evidence


@pytest.fixture(scope="module")
def tables():
    return synthetic.generate_tables(1_000, days=10)


@pytest.fixture(scope="module")
def predictor(tables):
    return coldlink.api.open_source(coldlink.read(*tables))


@pytest.mark.parametrize(
    ("method", "row_count", "options"),
    [
        ("predict", 300, {"top": 1}),
        ("predict", 30, {"past_only": True}),
        ("predict", 3, {"explain": True}),
        ("predict", 60, {"within": "7d"}),
        ("score", 30, {"within": "7d"}),
        ("score", 30, {"past_only": True}),
    ],
)
def test_callback_runs_within_batch_and_changes_no_result(predictor, tables, method, row_count, options):
    rows = tables[0].sample(row_count, seed=0).with_columns(relation=pl.lit(None, pl.String))
    if method == "predict":
        rows = rows.with_columns(object=pl.lit(None, pl.String))
    run_batch = getattr(predictor, method)
    callback = Mock()

    assert_frame_equal(
        run_batch(rows, callback=callback, **options), run_batch(rows, **options), check_exact=True
    )
    assert callback.call_count > 3


def test_callback_accepts_empty_batch(predictor):
    assert predictor.predict([], explain=True, within="7d", callback=Mock()).is_empty()
    assert predictor.score([], within="7d", callback=Mock()).is_empty()


def test_exception_in_callback_stops_scoring_of_masked_pairs(predictor, tables, monkeypatch):
    score_absent_links = Mock(wraps=predictor.model.score_absent_links)
    monkeypatch.setattr(Evidence, "score_absent_links", score_absent_links)

    with pytest.raises(TimeoutError):
        predictor.score(tables[0], callback=Mock(side_effect=TimeoutError))

    assert 0 < score_absent_links.call_count < 20


def test_score_of_stored_fact_equals_that_without_it(predictor, tables):
    pair = tables[0].tail(1).with_columns(relation=pl.lit(None, pl.String))
    masked_predictor = coldlink.api.Predictor(predictor.graph, predictor.model)
    ends = [pair["subject"][0], pair["object"][0]]
    is_pair_fact = pl.col("subject").is_in(ends) & pl.col("object").is_in(ends)
    masked_predictor.remove(tables[0].filter(is_pair_fact, time=pair["time"][0]))

    assert_frame_equal(
        predictor.score(pair, within="7d").drop("known"),
        masked_predictor.score(pair, within="7d").drop("known"),
    )


@pytest.mark.parametrize("model_name", ["evidence", "recurrency"])
def test_past_only_batch_equals_a_model_without_the_later_facts(tables, model_name):
    minutes = pl.duration(minutes=pl.int_range(pl.len()) * 7 % 1_440)
    facts = tables.facts.with_columns(pl.col("time").cast(pl.Datetime) + minutes).sort("time")
    graph = coldlink.read(facts)
    model = coldlink.api.open_source(graph) if model_name == "evidence" else coldlink.fit(graph, model_name)
    queries = facts[-8:].reverse().with_columns(object=pl.lit(None, pl.String))
    options = {"top": 5, "new": "pair", "past_only": True}

    actual = model.predict(queries, **options)

    for index, time in enumerate(queries["time"]):
        model.remove(facts.filter(pl.col("time") >= time))
        expected = model.predict(queries[index], **options).select("rank", "entity", "score")
        assert len(expected) == 5
        assert_frame_equal(actual.filter(query=index).select(expected.columns), expected)


@pytest.mark.parametrize("relation", [None, "Consult or Reject"])
@pytest.mark.parametrize(
    ("method", "options"), [("predict", {"top": 2, "explain": True}), ("score", {"ask": "subject"})]
)
def test_past_only_columns_equal_those_without_the_later_facts(predictor, tables, method, options, relation):
    rows = tables.facts.sort("time")[-400::90].reverse().with_columns(relation=pl.lit(relation, pl.String))
    if method == "predict":
        rows = rows.with_columns(object=pl.lit(None, pl.String))
    past_predictor = coldlink.Predictor(predictor.graph, predictor.model)

    actual = getattr(predictor, method)(rows, past_only=True, within="3d", **options)

    for index, time in enumerate(rows["time"]):
        past_predictor.graph = predictor.graph.slice_before(coldlink.io.parse_time(time, predictor.graph))
        expected = getattr(past_predictor, method)(rows[index], within="3d", **options)
        columns = pl.exclude("query", "known", "query_known")
        assert_frame_equal(actual.filter(query=index).select(columns), expected.select(columns))


@pytest.mark.parametrize("past_only", [False, True])
def test_new_reads_the_linked_entities_only_in_the_model(predictor, tables, past_only, monkeypatch):
    for module in ("api.batching", "task.ranking"):
        monkeypatch.delattr(f"coldlink.{module}.list_linked_entities")
    subject = tables.facts["subject"][-1]

    answers = predictor.predict(subject=subject, new="pair", past_only=past_only)

    assert len(answers) == 10
    assert not set(answers["entity"]) & set(tables.facts.filter(subject=subject)["object"])
