"""The checks of the contract. Each one's docstring is the requirement that a failure reports."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from coldlink.api.entry_points import load
from coldlink.api.predictor import Predictor
from coldlink.datasets import synthetic
from coldlink.datasets.splitting import SplitSettings, split_graph
from coldlink.exceptions import ColdlinkError
from coldlink.testing.case import FACT_COUNT, NEWCOMER, ModelCase

# A value of `top` that exceeds the number of entities.
_LEADING_ANSWERS = 100
_ALL_ANSWERS = 10_000
_BATCH_COPIES = 20


def check_finite_scores(case: ModelCase) -> None:
    """`score` yields finite scores for every query, including new entities and negative relations."""
    predictions = case.copy_predictor().predict(case.queries, top=5, **case.new_data)

    expected_rows = [(query, rank) for query in range(len(case.queries)) for rank in range(1, 6)]
    _require(predictions.select("query", "rank").rows() == expected_rows, "A query lacks some answers.")
    _require(predictions["score"].is_finite().all(), "A score is not finite.")


def check_candidates(case: ModelCase) -> None:
    """`Scores.listed` holds distinct entities that have a visible fact."""
    facts, hub = case.tables.facts, case.hubs[0]

    answers = case.copy_predictor().predict(
        subject=hub, relation="Consult", concepts=case.new_data["concepts"], top=_ALL_ANSWERS
    )

    expected = sorted({*facts["subject"], *facts["object"]} - {hub})
    _require(sorted(answers["entity"]) == expected, "The answers differ from the entities with a fact.")


def check_score_order(case: ModelCase) -> None:
    """Unlisted entities score below listed ones, so that the answers are sorted by score and then label."""
    predictor = case.copy_predictor()

    long, short = (predictor.predict(case.queries, top=top, **case.new_data) for top in (_ALL_ANSWERS, 7))

    assert_frame_equal(long, long.sort("query", "score", "entity", descending=[False, True, False]))
    assert_frame_equal(short, long.filter(pl.col("rank") <= 7))


def check_batch_independence(case: ModelCase) -> None:
    """The scores of a query do not depend on the other queries of the call."""
    predictor, queries = case.copy_predictor(), case.queries

    batch = predictor.predict(queries * _BATCH_COPIES, **case.new_data)

    for index, query in enumerate(queries, start=len(queries) * (_BATCH_COPIES // 2)):
        alone = predictor.predict([query], **case.new_data)
        case.assert_close(alone.drop("query"), batch.filter(query=index).drop("query"))


def check_saved_state(case: ModelCase) -> None:
    """Facts give the same scores when passed to `predict`, added, or saved and loaded with `from_state`."""
    predictor = case.copy_predictor()
    expected = predictor.predict(case.queries, **case.new_data)

    predictor.add(**case.new_data)

    case.assert_close(predictor.predict(case.queries), expected)
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = Path(directory, "model.coldlink")
        predictor.save(path)
        case.assert_close(load(path, case.model_class).predict(case.queries), expected)


def check_id_independence(case: ModelCase) -> None:
    """Scores do not depend on the ids of added labels, which are numbered in order of arrival."""
    # One newcomer has more facts at one time than a model reads, with new relations and new neighbours.
    time, guests = date(2024, 3, 1), [f"Guest {index}" for index in range(40)]
    targets = [*case.tables.facts["object"].unique().sort()[:40], *guests]
    facts = [(NEWCOMER, f"Greet {index % 3}", target, time) for index, target in enumerate(targets)]
    facts += [(guest, "Consult", case.hubs[0], time) for guest in guests]
    batches = [facts[:1], facts[1:2], facts[2:50], facts[50:70], facts[70:]]

    def predict_after_adding(step: int) -> pl.DataFrame:
        predictor = case.copy_predictor()
        for batch in batches[::step]:
            predictor.add(batch if case.abilities.uses_new_facts else None, {batch[0][2]: [batch[0][1]]})
        predictions = predictor.predict(case.queries, top=_ALL_ANSWERS)
        return predictions.sort("query", "entity").select("entity", "score")

    case.assert_close(predict_after_adding(1), predict_after_adding(-1))


def check_statelessness(case: ModelCase) -> None:
    """`score` keeps nothing of an earlier view, and new facts change it exactly if `uses_new_facts`."""
    predictor = case.copy_predictor()
    before = predictor.predict(case.queries)

    with_new_data = predictor.predict(case.queries, **case.new_data)
    case.assert_close(predictor.predict(case.queries), before)
    predictor.add(**case.new_data)
    predictor.remove(**case.new_data)

    case.assert_close(predictor.predict(case.queries), before)
    has_changed = not with_new_data.drop("query_known").equals(before.drop("query_known"))
    uses_new_facts = case.abilities.uses_new_facts
    _require(has_changed == uses_new_facts, f"The predictions contradict {uses_new_facts=}.")


def check_filters(case: ModelCase) -> None:
    """The filters `new`, `among` and `having` select the right answers, and change no leading score."""
    predictor, facts, hub = case.copy_predictor(), case.tables.facts, case.hubs[0]
    query: dict[str, Any] = {"subject": hub, "relation": "Consult", "top": _ALL_ANSWERS}
    unfiltered = predictor.predict(**query).drop("rank")
    partners = {*facts.filter(subject=hub)["object"], *facts.filter(object=hub)["subject"]}
    consulted = set(facts.filter(subject=hub, relation="Consult")["object"])
    subset = unfiltered["entity"].gather_every(9).to_list()
    media = set(case.tables.concepts.filter(concept="Media")["entity"])

    for selection, predicate in (
        ({"new": "pair"}, ~pl.col("entity").is_in(partners)),
        ({"new": "relation"}, ~pl.col("entity").is_in(consulted)),
        ({"among": subset}, pl.col("entity").is_in(subset)),
        ({"having": "Media"}, pl.col("entity").is_in(media)),
    ):
        expected = unfiltered.filter(predicate)
        _require(0 < len(expected) < len(unfiltered), f"{selection} selects all answers or none.")
        filtered = predictor.predict(**query | selection).drop("rank")
        _require(
            sorted(filtered["entity"]) == sorted(expected["entity"]), f"{selection} selects other answers."
        )
        # A model may score entities beyond its shortlist only when a filter needs them.
        leading = unfiltered.head(_LEADING_ANSWERS).filter(predicate)
        assert_frame_equal(filtered.join(leading, "entity", "semi", maintain_order="left"), leading)


def check_link_scores(case: ModelCase) -> None:
    """`score_links` gives a link that is not a fact the same score as `score` does."""
    predictor = case.copy_predictor()
    predictions = predictor.predict(case.queries[:1], top=5, **case.new_data).filter(~pl.col("known"))

    scored = predictor.score(predictions.select("subject", "relation", "object", "time"), **case.new_data)

    case.assert_close(scored.select("score", "probability"), predictions.select("score", "probability"))


def check_fact_masking(case: ModelCase) -> None:
    """`score_links` gives a fact the score that it would have if it were absent."""
    predictor = case.copy_predictor()
    facts = case.tables.facts.filter(pl.col("subject") != pl.col("object"))[500:503]

    scored = predictor.score(facts)

    _require(scored["known"].all(), "A training fact is not marked as known.")
    for row in range(len(facts)):
        predictor.remove(facts[row])
        case.assert_close(predictor.score(facts[row]).select("score"), scored[row].select("score"))
        predictor.add(facts[row])


def check_pair_masking(case: ModelCase) -> None:
    """`score_links` ignores every fact between the link's two entities at its time."""
    predictor, hub, time = case.copy_predictor(), case.hubs[1], date(2024, 3, 2)
    predictor.add(case.new_facts)
    pairs = [(NEWCOMER, "Consult", hub, time), (hub, None, NEWCOMER, time)]
    expected = predictor.score(pairs)

    predictor.add([(hub, "Praise", NEWCOMER, time), (NEWCOMER, "Accuse", hub, time)])

    case.assert_close(predictor.score(pairs).select("score"), expected.select("score"))


def check_cutoff(case: ModelCase) -> None:
    """With `keeps_to_past`, `score` reads no fact at or after the cutoff time of its view."""
    predictor, time = case.copy_predictor(), date(2024, 3, 1)
    query: dict[str, Any] = {"subject": case.hubs[0], "relation": "Consult", "time": time, "past_only": True}
    if not case.abilities.keeps_to_past:
        _require_rejection(predictor, query, "cannot keep to the past")
        return
    expected = predictor.predict(**query, top=50).drop("known")

    predictor.remove(case.tables.facts.filter(pl.col("time") >= time)[::2])
    predictor.add(case.new_facts)

    assert_frame_equal(predictor.predict(**query, top=50).drop("known"), expected, check_exact=True)


def check_abilities(case: ModelCase) -> None:
    """The model implements each of the `abilities` that it declares."""
    predictor, abilities = case.copy_predictor(), case.abilities
    query: dict[str, Any] = {"subject": case.hubs[0], "relation": "Consult"}

    probabilities = predictor.predict(**query)["probability"]

    is_valid = probabilities.is_between(0, 1).fill_null(False).all()
    _require(is_valid == abilities.probabilities, "The scores are not log probabilities.")
    for is_supported, option, column in (
        (abilities.explains, {"explain": True}, "reasons"),
        (abilities.link_probabilities, {"within": "7d"}, "link_probability"),
        (abilities.uses_new_facts, {"facts": case.new_facts}, "score"),
    ):
        if is_supported:
            _require(not predictor.predict(**query | option)[column].has_nulls(), f"{column} has a null.")
        else:
            _require_rejection(predictor, query | option, "This model")


def check_deterministic_fit(case: ModelCase) -> None:
    """Two fits with one seed predict the same, even if the test facts of a benchmark differ."""
    benchmark = split_graph(
        synthetic.generate_graph(FACT_COUNT), SplitSettings(min_facts=4, ratios=(2, 1, 1))
    )
    assert benchmark.split is not None
    test = benchmark.split.test
    changed = replace(test, other=np.roll(test.other, 3), time=test.time[::-1].copy())
    modified = benchmark.mask_facts(test.to_facts()).add_facts(changed.to_facts()).compact()
    modified = replace(modified, split=replace(benchmark.split, test=changed))

    first, second = (case.fit_predictor(graph).predict(case.queries) for graph in (benchmark, modified))

    assert_frame_equal(first, second, check_exact=True)


CHECK_FUNCTIONS = (
    check_finite_scores,
    check_candidates,
    check_score_order,
    check_batch_independence,
    check_saved_state,
    check_id_independence,
    check_statelessness,
    check_filters,
    check_link_scores,
    check_fact_masking,
    check_pair_masking,
    check_cutoff,
    check_abilities,
    check_deterministic_fit,
)


def _require(condition: object, message: str) -> None:
    """Raise `AssertionError` unless `condition` is true. Unlike `assert`, it also runs under `python -O`."""
    if not condition:
        raise AssertionError(message)


def _require_rejection(predictor: Predictor, arguments: dict[str, Any], expected_text: str) -> None:
    try:
        predictor.predict(**arguments)
    except ColdlinkError as error:
        _require(expected_text in str(error), f"predict raised an unexpected error: {error}")
    else:
        raise AssertionError(f"predict accepted {', '.join(arguments)} without the ability that they need.")
