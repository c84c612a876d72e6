"""The evidence model's features and scores match the saved values."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import coldlink

HUB, SECOND_HUB = "Fenmark", "Norista"
QUERY_DATE = date(2024, 3, 4)
NEW_FACTS = [
    ("Zia Newman", "Make a visit", HUB, date(2024, 3, 1)),
    ("Abe Newman", "Consult", "Zia Newman", date(2024, 3, 2)),
    (SECOND_HUB, "Praise", "Zia Newman", date(2024, 3, 3)),
]
NEW_CONCEPTS = {"Zia Newman": ["Government", "Explorer"], "Only Concepts": ["Media"]}
NEW_DATA = {"facts": NEW_FACTS, "concepts": NEW_CONCEPTS}
QUERIES = {
    "known_entity": (HUB, "Consult", None, QUERY_DATE),
    "newcomer_with_facts": ("Zia Newman", "Consult", None, QUERY_DATE),
    "newcomer_with_concepts": ("Only Concepts", "Accuse", None, QUERY_DATE),
    "no_relation": (SECOND_HUB, None, None, QUERY_DATE),
    "inverse_direction": (None, "Praise", SECOND_HUB, date(2024, 2, 1)),
    "future_time": (SECOND_HUB, "Make a visit", None, date(2024, 6, 1)),
}
FEATURE_ROW_COUNT = 16


def extract_features(predictor, query, *, cutoff=False, hidden_facts=None):
    """Return the shortlist's labels, their features and the context of one query, given `NEW_DATA`.

    This is the only function in the golden tests that uses internals: adapt it when they change.
    """
    from coldlink import io
    from coldlink.graph import ANY_RELATION, Queries
    from coldlink.graph.relations import to_directed_relation
    from coldlink.models.evidence.query_blocks import build_query_block

    extended = coldlink.Predictor(predictor.graph, predictor.model)
    extended.add(NEW_FACTS, NEW_CONCEPTS)
    subject, relation, object_, time = io.read_queries([query], extended.graph).row(0)
    model, view = predictor.model, extended.graph.add_entities(pl.Series([subject or object_]))
    relation_id = ANY_RELATION if relation is None else view.relations.get_ids([relation])[0]
    queries = Queries(
        view.entities.get_ids([subject or object_]),
        np.array([to_directed_relation(relation_id, inverse=subject is None)], np.int32),
        np.array([view.axis.get_next_step(view.now) if time is None else time]),
    )
    if cutoff:
        view = view.slice_before(queries.time[0])
    if hidden_facts is not None:
        view = view.remove_tables(io.read_facts(hidden_facts, view, io.ReadOptions())[0])
    context = model.traverser.build_context(view, model.statistics, model.options, query_count=1)
    block = build_query_block(view, model.statistics, queries)
    with model.traverser.traverse(context, model._prerankers, block) as (result, _):
        row_count = result.shortlist_sizes[0]
        labels = view.entities.text.gather(result.entities[0, :row_count]).to_list()
        return np.array(labels), result.features[0, :row_count].copy(), result.query_features[0].copy()


def summarize_features(labels, features, context):
    """Order the shortlist by label, so that near ties cannot reorder it, and keep the first feature rows."""
    order = np.argsort(labels)
    return {"shortlist": labels[order], "features": features[order[:FEATURE_ROW_COUNT]], "context": context}


def select_arrays(table, *columns):
    """Return `columns` by query and entity, with probabilities as logarithms so that small ones count."""
    table = table.sort("query", "subject", "object")
    table = table.with_columns(pl.coalesce("relation", "likeliest_relation"))
    return {
        column: table[column].log() if column.endswith("probability") else table[column]
        for column in ("query", "subject", "relation", "object", "time", "known", "score", *columns)
    }


@pytest.fixture
def predictor(golden_graph):
    """A predictor with the shipped weights."""
    return coldlink.api.open_source(golden_graph)


@pytest.mark.parametrize("case", QUERIES)
def test_features(case, predictor, assert_golden):
    assert_golden(f"features_{case}", summarize_features(*extract_features(predictor, QUERIES[case])))


def test_features_with_time_cutoff(predictor, assert_golden):
    extracted = extract_features(predictor, QUERIES["known_entity"], cutoff=True)

    assert_golden("features_time_cutoff", summarize_features(*extracted))


def test_features_with_hidden_facts(predictor, golden_facts, assert_golden):
    extracted = extract_features(predictor, QUERIES["known_entity"], hidden_facts=golden_facts[::5])

    assert_golden("features_hidden_facts", summarize_features(*extracted))


@pytest.mark.parametrize("past_only", [False, True])
def test_scores_beyond_the_shortlist(past_only, predictor, assert_golden):
    table = predictor.predict(list(QUERIES.values()), top=100, past_only=past_only, **NEW_DATA)

    assert_golden("predict_past_only" if past_only else "predict", select_arrays(table, "probability"))


def test_link_probabilities(predictor, assert_golden):
    table = predictor.predict(list(QUERIES.values()), top=20, within="7d", **NEW_DATA)

    assert_golden("predict_within", select_arrays(table, "link_probability"))


@pytest.mark.parametrize("ask", ["object", "subject"])
def test_scores_of_held_and_absent_pairs(ask, predictor, golden_facts, assert_golden):
    held = golden_facts[::100]
    absent = held.with_columns(pl.col("object").reverse()).filter(pl.col("subject") != pl.col("object"))

    table = predictor.score(pl.concat([held, absent]), within="7d", ask=ask)

    assert set(table["known"]) == {True, False}
    assert_golden(f"score_{ask}", select_arrays(table, "link_probability"))


def test_reason_kinds_weights_and_facts(predictor, assert_golden):
    table = predictor.predict(list(QUERIES.values()), top=3, explain=True, **NEW_DATA)

    answers, kinds, weights, facts = [], [], [], []
    for query, entity, reasons in table.sort("query", "entity").select("query", "entity", "reasons").rows():
        for reason in sorted(reasons, key=lambda reason: reason["kind"]):
            answers.append(f"{query} {entity}")
            kinds.append(reason["kind"])
            weights.append(reason["weight"])
            lines = ("{subject}|{relation}|{object}|{time}".format(**fact) for fact in reason["facts"])
            facts.append("\n".join(sorted(lines)))

    assert_golden("reasons", {"answer": answers, "kind": kinds, "weight": weights, "facts": facts})


def test_seeded_fit(golden_graph, golden_facts, assert_golden):
    fitted = coldlink.fit(golden_graph, "evidence", seed=1, queries=1_500)
    entities = golden_facts["object"].unique().sort().gather_every(4).to_list()

    table = fitted.predict(list(QUERIES.values()), among=entities, top=1_000, within="7d", **NEW_DATA)

    assert_golden("fit_evidence", select_arrays(table, "link_probability"), rtol=0, atol=2e-3)
