import weakref
from dataclasses import replace
from datetime import date

import polars as pl
import pytest

import coldlink
from coldlink.api import open_source
from coldlink.graph import Concepts
from coldlink.models.evidence.attributes import get_attribute_index

FACTS = [("Police (Peru)", "met", "Judge (Peru)", 1)]


def test_get_attribute_index_numbers_tokens_by_first_appearance():
    view = coldlink.read(FACTS).add_entities(pl.Series(["Police (Chad)"]))
    judge, peru, police, chad = 1, 3, 5, 7

    index = get_attribute_index(view, use_names=True)

    entities = view.entities.get_ids(["Judge (Peru)", "Police (Peru)", "Police (Chad)"])
    attributes = [index.get_attributes(entity).tolist() for entity in entities]
    assert attributes == [[judge, peru], [police, peru], [police, chad]]


def test_get_attribute_index_caches_alternating_graphs():
    graphs = [coldlink.read(FACTS) for _ in range(3)]

    indexes = [get_attribute_index(graph, use_names=True) for graph in graphs]

    for graph, index in zip(graphs, indexes, strict=True):
        assert get_attribute_index(graph, use_names=True) is index
        extended = graph.add_entities(pl.Series(["Newcomer"]))
        assert get_attribute_index(extended, use_names=True).stored is index.stored


def test_get_attribute_index_frees_tables_with_their_concepts():
    graph = coldlink.read(FACTS)
    view = replace(graph, concepts=Concepts())
    index = get_attribute_index(view, use_names=True)
    references = [weakref.ref(table.offsets) for table in (index.stored, index.overlay)]

    del view, index

    assert all(reference() is None for reference in references)


def test_predict_past_only_ignores_concepts_of_later_facts(tables, hub):
    def predict_with_later_concept(concept):
        is_tagged = (pl.col("time") > date(2024, 3, 1)) & (pl.col("subject") == hub)
        facts = tables.facts.with_columns(subject_tags=pl.when(is_tagged).then(pl.lit(concept)))
        predictor = open_source(facts.filter(pl.col("time") < date(2024, 2, 1)), tables.concepts)
        predictor.add(facts)
        return [predictor.predict(subject=hub, time="2024-02-20", past_only=flag) for flag in (True, False)]

    media_past, media_all = predict_with_later_concept("Media")
    business_past, business_all = predict_with_later_concept("Business")

    assert media_past.equals(business_past)
    assert not media_all.equals(business_all)


def build_teams(team_count=12, team_size=6):
    """Return facts in which each team reports to a head of its own, and the team of each member."""
    members = [(f"m{team}x{i}", team) for team in range(team_count) for i in range(team_size)]
    facts = [(member, "reports", f"head{team}", time) for member, team in members for time in (1, 2)]
    return facts, dict(members)


@pytest.mark.parametrize("noise_count", [40, 3_000])
def test_predict_uses_concept_that_sorts_after_many_others(noise_count):
    facts, teams = build_teams()
    noise = [f"noise {i}" for i in range(noise_count)]
    concepts = {member: [*noise, f"team {team}"] for member, team in teams.items()}
    predictor = open_source(facts, concepts | {f"head{team}": [f"team {team}"] for team in teams.values()})

    for team in (3, 7):
        newcomer_concepts = {"new": [*noise, f"team {team}"]}
        answers = predictor.predict(subject="new", relation="reports", concepts=newcomer_concepts, top=1)
        assert answers["entity"].item() == f"head{team}"


def test_predict_explains_with_concept_that_sorts_after_many_others():
    facts, teams = build_teams()
    concepts = {member: [f"team {team}"] for member, team in teams.items()}
    # It has no fact, so only its concepts can explain it.
    concepts["deputy"] = [*(f"noise {i}" for i in range(40)), "team 3"]
    predictor = open_source(facts, concepts)

    answers = predictor.predict(
        subject="new", relation="reports", concepts={"new": ["team 3"]}, among=["deputy"], explain=True
    )

    assert 'shares the concept "team 3"' in str(answers["reasons"].to_list())


def test_predict_uses_token_at_end_of_long_name():
    facts, teams = build_teams()
    predictor = open_source([(f"{member} team{teams[member]}", *rest) for member, *rest in facts])
    noise = " ".join(f"word{i}" for i in range(40))

    for team in (3, 7):
        answers = predictor.predict(subject=f"{noise} team{team}", relation="reports", top=1)
        assert answers["entity"].item() == f"head{team}"


@pytest.mark.parametrize("noise_count", [40, 1_000, 150_000])
def test_predict_uses_shared_concept_among_many_unique_ones(noise_count):
    # With this many teams, only the concept leads to the first few heads.
    facts, teams = build_teams(team_count=100)
    predictor = open_source(facts, {member: [f"team {team}"] for member, team in teams.items()})
    concepts = pl.DataFrame({"entity": "new", "concept": [*map(str, range(noise_count)), "team 3"]})

    answers = predictor.predict(
        subject="new", relation="reports", concepts=concepts, among=["head2", "head3"]
    )

    assert answers["entity"].to_list() == ["head3", "head2"]
