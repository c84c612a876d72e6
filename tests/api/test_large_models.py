"""The file of a large graph, with the thresholds lowered so that small graphs count as large."""

import os
import shutil
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file

import coldlink
from coldlink import ColdlinkError, io
from coldlink.api import open_source
from coldlink.api.editing import edit_model_file
from coldlink.datasets import synthetic
from coldlink.graph import fact_set, label_segments
from coldlink.graph.derived import DerivedData
from coldlink.io import serialization
from coldlink.io.model_file import updates, verification

NEWCOMER = "Zyx Wvuts"


@pytest.fixture(autouse=True)
def lower_thresholds(monkeypatch, tmp_path):
    monkeypatch.setattr(serialization, "MIN_LARGE_GRAPH_SIZE", 0)
    monkeypatch.setattr(label_segments, "_MAX_DICTIONARY_LABELS", 30)
    monkeypatch.setattr(fact_set, "_MIN_FACTS_TO_MERGE", 1)
    monkeypatch.setattr(verification, "get_cache_directory", lambda: tmp_path / "cache")


@pytest.fixture(scope="module")
def tables():
    return synthetic.generate_tables(600)


@pytest.fixture
def predictor(tables):
    return open_source(tables.facts, tables.concepts)


@pytest.fixture
def hub(tables):
    return tables.facts["subject"].mode().min()


@pytest.fixture
def add_newcomer(hub):
    def add_facts(predictor, name=NEWCOMER):
        predictor.add([(name, "Greet", hub, "2024-05-01")], {name: ["Visitor"], hub: ["Host"]})

    return add_facts


def assert_same_answers(actual, expected, hub):
    def predict(predictor):
        return predictor.predict(subject=[hub, hub.upper(), NEWCOMER, f"{hub} Junior"], top=30)

    assert_frame_equal(predict(actual), predict(expected), check_exact=True)


@pytest.mark.parametrize("mapped", [True, False])
def test_load_gives_same_answers(predictor, model_path, hub, mapped):
    assert_same_answers(coldlink.load(model_path, mapped=mapped), predictor, hub)


@pytest.mark.parametrize(
    ("names", "options"),
    [({}, {}), ({}, {"subject_type": "a", "object_type": "b"}), ({"subject": "user", "object": "item"}, {})],
)
def test_first_query_computes_nothing_from_stored_layers(tables, tmp_path, hub, names, options, monkeypatch):
    predictor = open_source(tables.facts.rename(names), **options)
    predictor.save(tmp_path / "model")
    computed_names = []
    get_record = DerivedData.get_record

    def record_computation(data, name, record_type, compute):
        def compute_record():
            computed_names.extend([name] if data.origin else [])
            return compute()

        return get_record(data, name, record_type, compute_record)

    subjects = [f"a:{name}" if options else name for name in (hub, NEWCOMER)]
    monkeypatch.setattr(DerivedData, "get_record", record_computation)

    answers = coldlink.load(tmp_path / "model").predict(subject=subjects)

    assert computed_names == []
    assert_frame_equal(answers, predictor.predict(subject=subjects), check_exact=True)


def test_small_model_stores_no_derived_data(predictor, tmp_path, monkeypatch):
    monkeypatch.setattr(serialization, "MIN_LARGE_GRAPH_SIZE", 10**6)

    predictor.save(tmp_path / "model")

    assert not [name for name in load_file(tmp_path / "model") if name.startswith("derived/")]


def test_add_appends_to_file_that_a_reader_has_open(predictor, model_path, hub, add_newcomer):
    reader, original, original_status = coldlink.load(model_path), predictor.graph, model_path.stat()

    for name in (NEWCOMER, "Aaa Bbb"):
        with edit_model_file(model_path) as edited:
            add_newcomer(edited, name)
        add_newcomer(predictor, name)

    assert model_path.stat().st_ino == original_status.st_ino
    assert 0 < model_path.stat().st_size - original_status.st_size < original_status.st_size / 5
    assert_same_answers(coldlink.load(model_path), predictor, hub)
    assert_same_answers(reader, coldlink.Predictor(original, predictor.model), hub)


def test_save_writes_additions_to_new_file(predictor, model_path, tmp_path, hub, add_newcomer):
    loaded, content = coldlink.load(model_path), model_path.read_bytes()
    add_newcomer(loaded)
    add_newcomer(predictor)

    loaded.save(tmp_path / "copy")

    assert model_path.read_bytes() == content
    assert_same_answers(coldlink.load(tmp_path / "copy"), predictor, hub)


def test_save_compacts_large_overlay_of_loaded_model(predictor, model_path, hub, add_newcomer, monkeypatch):
    monkeypatch.setattr("coldlink.graph.graph._should_compact", lambda *_: True)

    with edit_model_file(model_path) as edited:
        add_newcomer(edited)
    add_newcomer(predictor)

    assert coldlink.load(model_path).graph.facts.overlay_size == 0
    assert_same_answers(coldlink.load(model_path), predictor, hub)


def test_save_drops_superseded_updates_once_they_are_large(model_path, add_newcomer, monkeypatch):
    monkeypatch.setattr(serialization, "_MAX_UPDATE_FRACTION", 0)

    for name in ("First One", "Second One"):
        with edit_model_file(model_path) as edited:
            add_newcomer(edited, name)

    assert model_path.read_bytes().count(b"First One") == 1


def test_save_replaces_file_that_another_writer_has_changed(model_path, add_newcomer):
    first, second = coldlink.load(model_path), coldlink.load(model_path)
    add_newcomer(first, "First One")
    add_newcomer(second, "Second One")

    first.save(model_path)
    second.save(model_path)

    assert b"First One" not in model_path.read_bytes()
    assert len(coldlink.load(model_path).facts_of("Second One")) == 1


def test_save_writes_replaced_model_arrays(model_path):
    loaded = coldlink.load(model_path)
    loaded.model.statistics.homophily[:] = 0.5

    loaded.save(model_path)

    assert set(coldlink.load(model_path).model.statistics.homophily) == {0.5}


def test_add_leaves_hard_linked_backup_unchanged(model_path, tmp_path, add_newcomer):
    (tmp_path / "backup").hardlink_to(model_path)
    content = model_path.read_bytes()

    with edit_model_file(model_path) as edited:
        add_newcomer(edited)

    assert (tmp_path / "backup").read_bytes() == content


@pytest.mark.parametrize("is_stored", [True, False])
def test_remove_leaves_no_trace_of_name(tables, tmp_path, add_newcomer, hub, is_stored):
    path = tmp_path / "model"
    facts = tables.facts.with_columns(pl.col("subject").replace({hub: NEWCOMER} if is_stored else {}))
    open_source(facts).save(path)
    with edit_model_file(path) as edited:
        add_newcomer(edited)

    with edit_model_file(path) as edited:
        edited.remove(entities=[NEWCOMER])

    assert b"wvuts" not in path.read_bytes().lower()
    assert len(coldlink.load(path).predict(subject=hub)) == 10


def test_remove_leaves_no_superseded_update(model_path, hub):
    for edit in (coldlink.Predictor.add, coldlink.Predictor.remove):
        with edit_model_file(model_path) as edited:
            edit(edited, [(hub, "Consult", hub, "2024-05-01")])

    assert load_file(model_path)[updates.POINTER_NAME].tolist() == [0]


@pytest.mark.parametrize(("write_index", "fraction"), [(0, 0.5), (0, 1), (1, 0), (1, 1)])
def test_interrupted_add_leaves_old_or_new_model(
    model_path, add_newcomer, monkeypatch, write_index, fraction
):
    with edit_model_file(model_path) as edited:
        add_newcomer(edited, "First One")
    fact_count, write_indices = len(edited.graph.facts), iter(range(2))

    def write_partly(file, content):
        is_interrupted = next(write_indices) == write_index
        file.write(content[: int(fraction * len(content))] if is_interrupted else content)
        if is_interrupted:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(updates, "_write_durably", write_partly)
        with pytest.raises(KeyboardInterrupt), edit_model_file(model_path) as edited:
            add_newcomer(edited, "Second One")

    fact_count += (write_index, fraction) == (1, 1)
    assert len(coldlink.load(model_path).graph.facts) == fact_count
    with edit_model_file(model_path) as edited:
        add_newcomer(edited, "Third One")
    assert len(coldlink.load(model_path).graph.facts) == fact_count + 1


def test_load_rejects_truncation_or_bit_flip_at_any_offset(model_path, add_newcomer):
    base_size = model_path.stat().st_size
    with edit_model_file(model_path) as edited:
        add_newcomer(edited)
    original, status = model_path.read_bytes(), model_path.stat()

    for offset in (
        *range(0, base_size, base_size // 40),
        *range(len(original) - 1, base_size, -251),
        base_size,
    ):
        corrupted = original[:offset] + bytes([original[offset] ^ 1]) + original[offset + 1 :]
        for content in (original[:offset], corrupted):
            model_path.write_bytes(content)
            os.utime(model_path, ns=(0, status.st_mtime_ns + 10**10))  # Beyond any clock's resolution.
            with pytest.raises(ColdlinkError, match=r"damaged|not a coldlink model"):
                io.read_model(model_path)


@pytest.mark.skipif(os.name == "nt", reason="needs memory-mapped files")
def test_load_computes_checksum_once_for_each_copy(model_path, tmp_path, add_newcomer, monkeypatch):
    with edit_model_file(model_path) as edited:
        add_newcomer(edited)
    copy_path = shutil.copy(model_path, tmp_path / "copy")
    compute_checksum = Mock(wraps=serialization.compute_checksum)
    monkeypatch.setattr(serialization, "compute_checksum", compute_checksum)
    call_counts = []

    for path, mapped in ((model_path, True), (copy_path, True), (copy_path, True), (copy_path, False)):
        io.read_model(path, mapped)
        call_counts.append(compute_checksum.call_count)

    assert call_counts == [0, 1, 1, 2]
