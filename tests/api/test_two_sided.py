"""Tables whose header names two types, such as `userId,movieId`."""

import polars as pl
import pytest

import coldlink
from coldlink import ColdlinkError
from coldlink.api import open_source
from coldlink.api.replacement import require_lossless_replacement

# Users 1 to 4, and movies 1, 2, 10 and 11.
PAIRS = [(1, 1), (1, 2), (2, 1), (2, 10), (3, 2), (3, 10), (3, 11), (4, 11)]
RATINGS = pl.DataFrame(PAIRS, ["userId", "movieId"], orient="row").with_row_index("time", 1)
COLUMNS = {"subject": "userId", "object": "movieId"}
USERS, MOVIES = {1, 2, 3, 4}, {1, 2, 10, 11}


@pytest.fixture
def predictor():
    return open_source(RATINGS, columns=COLUMNS)


def list_concept_pairs(graph):
    return set(graph.decode_concepts().select("entity", "concept").rows())


def test_equal_ids_of_two_sides_are_two_entities(predictor):
    assert (predictor.graph.degrees > 0).sum() == len(USERS) + len(MOVIES)
    assert predictor.facts_of("user:1")["object"].to_list() == [2, 1]
    assert predictor.facts_of(3)["subject"].to_list() == [3, 3, 3]


def test_answers_are_plain_integers_of_the_other_side(predictor):
    answers = predictor.predict([(1, None, None, None), (None, None, 1, None), (9, None, None, None)], top=20)
    entities = [set(rows["entity"]) for rows in answers.partition_by("query")]
    assert entities == [MOVIES, USERS, MOVIES]
    assert answers.select("entity", "subject", "object").dtypes == [pl.Int64] * 3


def test_each_side_keeps_its_own_dtype():
    orders = pl.DataFrame({"customer_id": [7, 8], "product_id": ["7", "A1"], "time": [1, 2]})
    answers = open_source(orders).predict(subject=8)
    assert set(answers.select("subject", "object").rows()) == {(8, "7"), (8, "A1")}


def test_among_names_entities_of_the_answer_side(predictor):
    assert set(predictor.predict(subject=4, among=[1, 3, 10])["entity"]) == {1, 3, 10}  # Movie 3 is new.
    assert set(predictor.predict(object=11, among=[1, 3])["entity"]) == {1, 3}


def test_score_takes_plain_ids(predictor):
    scores = predictor.score([(1, "linked to", 1, 1), (2, "linked to", 2, 1)])
    assert scores.select("subject", "object", "known").rows() == [(1, 1, True), (2, 2, False)]


def test_reasons_cite_plain_ids(predictor):
    reasons = predictor.predict(subject=1, explain=True)["reasons"].explode().drop_nulls().to_list()
    assert {(fact["subject"], fact["object"]) for item in reasons for fact in item["facts"]} <= set(PAIRS)
    assert any("movie 1" in item["words"] for item in reasons)
    assert not any(":" in item["words"] for item in reasons)


def test_newcomers_have_one_direction(predictor):
    links = predictor.newcomers(since=7, top=20)
    groups = links.group_by("newcomer", "asked_for").agg("entity").rows()
    assert {(name, side): set(ids) for name, side, ids in groups} == {
        (11, "subject"): USERS,
        (4, "object"): MOVIES,
    }


def test_name_on_both_sides_needs_its_type(predictor):
    for call in (
        lambda: predictor.facts_of(1),
        lambda: predictor.add(concepts={1: ["VIP"]}),
        lambda: predictor.add([(10, "linked to", 2, 9)], concepts={10: ["VIP"]}),
        lambda: predictor.remove(entities=[1]),
        lambda: predictor.add(aliases={1: 2}),
    ):
        with pytest.raises(ColdlinkError, match=r"write 'user:10?' or 'movie:10?'"):
            call()


def test_type_of_the_other_side_is_rejected(predictor):
    with pytest.raises(ColdlinkError, match="wrong type for the subject 'movie:1'"):
        predictor.predict(subject="movie:1")


def test_search_keeps_the_type_only_of_shared_ids(predictor):
    assert set(predictor.search("1")["entity"]) == {"user:1", "movie:1", "10", "11"}
    assert predictor.search("3")["entity"].to_list() == [3]


def test_added_id_of_the_other_side_is_a_new_entity(predictor, tmp_path):
    predictor.save(tmp_path / "model.coldlink")
    predictor = coldlink.load(tmp_path / "model.coldlink")
    predictor.add([(10, "linked to", 3, 9)])
    assert predictor.facts_of("user:10").select("subject", "object").rows() == [(10, 3)]
    predictor.remove([(10, "linked to", 3, 9)], entities=["user:1"])
    assert len(predictor.graph.facts) == len(PAIRS) - 2
    assert predictor.facts_of(1)["subject"].to_list() == [2]


def test_key_column_of_a_concept_table_gives_the_side():
    genres = pl.DataFrame({"movieId": [1, 3], "genres": ["Drama", "Comedy"]})
    graph = coldlink.read(RATINGS, genres, columns=COLUMNS)
    assert list_concept_pairs(graph) == {("movie:1", "Drama"), ("movie:3", "Comedy")}


def test_concepts_of_an_unknown_name_follow_its_first_fact(predictor):
    predictor.add(concepts={50: ["Drama"]})
    predictor.add([(1, "linked to", 50, 9)])
    assert list_concept_pairs(predictor.graph) == {("movie:50", "Drama")}
    predictor.remove(entities=[50])
    assert not predictor.graph.entities.text.str.contains("50").any()


@pytest.mark.parametrize("user", [10, 50])
def test_concepts_of_a_call_describe_its_query_entity(user):
    predictor = open_source(RATINGS, {"user:4": ["north"], "user:1": ["south"]}, columns=COLUMNS)
    expected = predictor.predict(subject=user, concepts={f"user:{user}": ["north"]})
    assert predictor.predict(subject=user, concepts={user: ["north"]}).equals(expected)
    assert not predictor.predict(subject=user).equals(expected)
    if user not in MOVIES:
        predictor.add(concepts={user: ["north"]})
        assert predictor.predict(subject=user)["entity"].equals(expected["entity"])


@pytest.mark.parametrize(
    "aliases", [{"movie:1": 2}, {1: "movie:2"}, pl.DataFrame({"old_movie_id": [1], "new_movie_id": [2]})]
)
def test_alias_applies_to_one_side(predictor, aliases):
    predictor.add(aliases=aliases)
    for graph in (predictor.graph, coldlink.read(RATINGS, aliases=aliases, columns=COLUMNS)):
        facts = graph.decode_facts(graph.facts.get_visible())
        assert set(facts["object"]) == {"movie:2", "movie:10", "movie:11"}
        assert facts["subject"].n_unique() == len(USERS)


def test_alias_of_an_object_does_not_rename_a_later_subject():
    predictor = open_source(RATINGS, aliases={11: 10}, columns=COLUMNS)
    predictor.add([(11, "linked to", 11, 9)])
    assert predictor.facts_of("user:11").select("subject", "object").rows() == [(11, 10)]


def test_export_reads_back_as_the_same_graph(predictor, tmp_path):
    predictor.add(concepts={"movie:1": ["Drama"], "movie:60": ["Drama"], 3: ["VIP"]})
    paths = tmp_path / "facts.parquet", tmp_path / "concepts.csv"
    predictor.export(paths[0], concepts_output=paths[1])
    graph = coldlink.read(*paths)
    assert graph.decode_facts(graph.facts.get_visible()).equals(
        predictor.graph.decode_facts(predictor.graph.facts.get_visible())
    )
    assert list_concept_pairs(graph) == list_concept_pairs(predictor.graph)


def test_ids_that_start_with_their_type_come_back_unchanged():
    views = pl.DataFrame({"user": ["user:1", "user:2"], "item": ["a", "b"], "time": [1, 2]})
    assert open_source(views).facts_of("user:1").select("subject", "object").rows() == [("user:1", "a")]


def test_explicit_types_stay_in_the_output():
    predictor = open_source(RATINGS, columns=COLUMNS, subject_type="user", object_type="movie")
    assert predictor.facts_of(4).select("subject", "object").rows() == [("user:4", "movie:11")]


def test_later_two_sided_table_cannot_merge_ids():
    untyped = pl.DataFrame({"subject": [5], "object": [6], "time": [1]})
    with pytest.raises(ColdlinkError, match="subject_type='user'"):
        coldlink.read([untyped, RATINGS.rename({"movieId": "itemId"})])


def test_model_without_types_is_replaceable_by_the_same_facts(tmp_path):
    path = tmp_path / "model.coldlink"
    open_source(RATINGS.rename({"userId": "subject", "movieId": "object"})).save(path)
    require_lossless_replacement(path, coldlink.read(RATINGS, columns=COLUMNS))
    with pytest.raises(ColdlinkError, match="would lose 1 held fact"):
        require_lossless_replacement(path, coldlink.read(RATINGS[1:], columns=COLUMNS))


def test_backtest_answers_are_of_the_right_side():
    result = coldlink.backtest(coldlink.read(RATINGS, columns=COLUMNS), 5, ["popularity"], baselines=False)
    for side, expected in (("subject", USERS), ("object", MOVIES)):
        assert set(result.queries.filter(asked_for=side)["top_answer"]) <= expected


def test_later_table_of_other_entities_is_rejected(predictor):
    with pytest.raises(ColdlinkError, match="every object of the graph has the type movie"):
        predictor.add(pl.DataFrame({"userId": [1], "bookId": [2], "time": [9]}))
    predictor.add(pl.DataFrame({"user": [4], "film": [2], "time": [9]}))
    assert predictor.facts_of(4)["object"].to_list() == [2, 11]
