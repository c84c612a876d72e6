"""Files saved by commit c79db06 still load and give that commit's results, through the public API."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coldlink
from coldlink.models import grouping
from coldlink.models.link_probability import predict_from_one_end

DATA_DIRECTORY = Path(__file__).parent / "data" / "format_1"
RELEASED_DIRECTORY = Path(__file__).parents[3] / "shared" / "released"
MODEL_FILES = [
    *("evidence", "filt", "filt_attention", "filt_time2vec", "filt_rgcn", "complex-fair", "tntcomplex"),
    *("tero", "mean", "lan", "gen", "popularity"),
]
FILT_SETTINGS = {"size": 8, "episodes": 10, "pretraining_epochs": 2}
FACT_COLUMNS = ["subject", "relation", "object", "time"]
RESOURCE_COLUMNS = ["fit_seconds", "peak_memory_mb"]


def read_table(name):
    return pl.read_parquet(DATA_DIRECTORY / f"{name}.parquet")


def load_model(name, **options):
    return coldlink.load(DATA_DIRECTORY / f"{name}.coldlink", **options)


def assert_scores_match(actual, expected, tolerance=1e-4):
    """Compare the columns of `expected` by query and entity, so that the order of near ties is ignored."""
    actual, expected = (table.sort("query", "entity") for table in (actual, expected))
    assert_frame_equal(actual.select(expected.columns), expected, rel_tol=tolerance, abs_tol=tolerance)


def assert_results_match(actual, expected):
    keys = ["model", "shots", "filter"]
    assert_frame_equal(actual.select(expected.columns).sort(keys), expected.sort(keys))


def read_files(directory):
    return {path: path.read_bytes() if path.is_file() else None for path in directory.rglob("*")}


@pytest.mark.parametrize("mapped", [True, False])
@pytest.mark.parametrize("name", MODEL_FILES)
def test_model_gives_expected_scores(name, mapped):
    actual = load_model(name, mapped=mapped).predict(read_table("queries"), top=1_000)

    assert_scores_match(actual, read_table(f"{name}.expected"))


@pytest.mark.parametrize("name", [name for name in MODEL_FILES if name not in ("tntcomplex", "tero")])
def test_model_gives_expected_scores_after_add(name):
    predictor = load_model(name)

    predictor.add(read_table("new_facts"), {"Zia Newman": ["Government"]})

    actual = predictor.predict(subject="Zia Newman", relation="Consult", top=1_000)
    assert_scores_match(actual, read_table(f"{name}.expected_after_add"))


@pytest.mark.parametrize("name", MODEL_FILES)
def test_model_retains_facts_concepts_and_now(name):
    predictor, facts, concepts = load_model(name), read_table("facts"), read_table("concepts")
    entities = {*facts["subject"], *facts["object"]}

    saved_facts = pl.concat(predictor.facts_of(entity, len(facts)) for entity in entities)

    assert set(saved_facts.select(FACT_COLUMNS).rows()) == set(facts.rows())
    assert predictor.now == read_table("now").item()
    for concept in concepts["concept"].unique():
        actual = predictor.predict(subject="Zia Newman", relation="Consult", having=concept, top=1_000)
        assert set(actual["entity"]) == set(concepts.filter(concept=concept)["entity"]) & entities


def test_evidence_model_retains_window_head(monkeypatch):
    # The expected table has the head's own predictions, which `predict` combines across ends and relations.
    monkeypatch.setattr(grouping, "compute_link_probabilities", predict_from_one_end)
    actual = load_model("evidence").predict(read_table("queries"), top=1_000, within="7d")

    assert_scores_match(actual, read_table("evidence.expected_within"))


def test_typed_model_retains_now_types_and_scores():
    predictor = load_model("typed")
    expected = read_table("typed.expected")

    # The table also has customers, which are answers only if `among` names them.
    actual = predictor.predict(subject="7", relation="buys", among=expected["entity"], top=1_000)

    assert predictor.now == "10/02/2024"
    assert_scores_match(actual, expected, tolerance=1e-6)
    products = predictor.predict(subject="7", relation="buys", having="product", top=1_000)
    assert set(products["entity"]) == {f"product:{index}" for index in range(13)}


def test_typed_model_applies_saved_conventions_to_add(tmp_path):
    predictor, path = load_model("typed"), tmp_path / "orders.csv"
    # The row needs the saved column mapping, types, alias and day-first time format.
    path.write_text("c3,c1,c4,c2\n99,seven,03/04/2024,buys\n", encoding="utf-8")

    predictor.add(path)

    expected = [("customer:7", "buys", "product:99", "03/04/2024")]
    assert predictor.facts_of("product:99").select(FACT_COLUMNS).rows() == expected
    assert predictor.now == "10/02/2024"


def test_run_records_give_expected_results():
    assert_results_match(coldlink.results(DATA_DIRECTORY / "records"), read_table("records.expected"))


@pytest.mark.parametrize(("model_name", "settings"), [("recurrency", {}), ("filt", FILT_SETTINGS)])
def test_benchmark_reuses_run_records(model_name, settings, tmp_path):
    records = shutil.copytree(DATA_DIRECTORY / "records", tmp_path / "records")
    original_files = read_files(records)

    actual = coldlink.benchmark(DATA_DIRECTORY / "split", model_name, settings=settings, records=records)

    assert read_files(records) == original_files
    # A refit would report its own `fit_seconds` and `peak_memory_mb`.
    assert_results_match(actual, read_table("records.expected").filter(model=model_name))


def test_split_directory_gives_expected_results():
    actual = coldlink.benchmark(DATA_DIRECTORY / "split", "recurrency")

    expected = read_table("records.expected").filter(model="recurrency").drop(RESOURCE_COLUMNS)
    assert_results_match(actual, expected)


@pytest.mark.skipif(not RELEASED_DIRECTORY.is_dir(), reason="../shared/released does not exist")
@pytest.mark.parametrize(("name", "tolerance"), [("evidence", 1e-4), ("filt", 1e-4), ("typed", 1e-7)])
def test_released_model_gives_expected_lists(name, tolerance):
    predictor = coldlink.load(RELEASED_DIRECTORY / f"{name}.coldlink")
    table = pl.read_csv(RELEASED_DIRECTORY / f"{name}.expected.csv")

    assert len(table) > 0
    for (subject, relation), expected in table.group_by("subject", "relation"):
        actual = predictor.predict(subject=subject, relation=relation, top=10_000)
        scores = dict(actual.select("entity", "score").rows())
        expected_scores = pytest.approx(expected["score"].to_list(), abs=tolerance)
        # Scores match both by entity and by rank, so only near ties can change order.
        assert [scores[entity] for entity in expected["entity"]] == expected_scores
        assert actual["score"].head(len(expected)).to_list() == expected_scores
