"""TGB's protocol, checked against the loader, the negative sampler and the evaluator of `py-tgb`."""

import os
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
lazy from tgb.linkproppred.dataset import LinkPropPredDataset
lazy from tgb.linkproppred.evaluate import Evaluator
lazy from tgb.utils.info import DATA_NS_STRATEGY_DICT, PROJ_DIR
lazy from tgb.utils.utils import save_pkl

import coldlink
from coldlink import ColdlinkError
from coldlink.benchmarking.protocols import open_protocol
from coldlink.graph import Queries
from coldlink.graph.relations import to_directed_relation
from coldlink.models import registry

EDGE_COUNT = 240


def write_edge_list(root, name):
    """Write synthetic edges in the layout of the data set `name`. Return its directory and the edges."""
    rng = np.random.default_rng(0)
    sources = rng.integers(3 + np.arange(EDGE_COUNT) // 12)
    edges = pl.DataFrame(
        {
            "time": np.sort(rng.integers(90, size=EDGE_COUNT)),
            "source": sources,
            "destination": sources + 1 + rng.geometric(0.3, EDGE_COUNT) % 9,
            "relation": rng.integers(3, size=EDGE_COUNT),
        }
    )
    edges = pl.concat([edges, edges[-1]])  # TGB evaluates a duplicate edge twice.
    if name == "tgbl-wiki":
        header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features"
        edges = edges.with_columns(pl.col("destination").rank("dense") - 1)
        lines = [
            f"{source},{destination},{time}.0,0,0.5,0.25" for time, source, destination, _ in edges.rows()
        ]
    else:
        header = "ts,head,tail,relation_type"
        if name not in ("tkgl-polecat", "tkgl-yago"):
            edges = edges.with_columns(pl.format("Q{}", end).alias(end) for end in ("source", "destination"))
        if name == "tkgl-wikidata":
            edges = edges.with_columns(relation="P" + (9 - pl.col("relation")).cast(pl.String))
        lines = [",".join(map(str, row)) for row in edges.rows()]
    directory = root / name.replace("-", "_")
    directory.mkdir()
    (directory / f"{name}_edgelist{get_suffix(name)}.csv").write_text("\n".join([header, *lines]) + "\n")
    return directory, edges


def get_suffix(name):
    return "_v2" if name in ("tgbl-wiki", "tgbl-coin") else ""


def list_test_edges(dataset):
    """Return the (source, destination, time, relation) of TGB's test edges, inverse ones included."""
    data = dataset.full_data
    relations = data.get("edge_type", np.zeros_like(data["sources"]))
    columns = (data["sources"], data["destinations"], data["timestamps"], relations)
    return list(zip(*(column[dataset.test_mask] for column in columns), strict=True))


def write_negatives(dataset):
    """Write a pickle as the generator of the data set's strategy does: negatives, or the true answers."""
    rng = np.random.default_rng(0)
    edges = list_test_edges(dataset)
    nodes_by_key = {}
    for source, destination, time, relation in edges:
        answers = np.array([edge[1] for edge in edges if (edge[0], *edge[2:]) == (source, time, relation)])
        others = np.setdiff1d(np.arange(dataset.min_dst_idx, dataset.max_dst_idx + 1), answers)
        key = (time, source, relation) if "tkgl" in dataset.name else (source, destination, time)
        is_filter = DATA_NS_STRATEGY_DICT[dataset.name] == "time-filtered"
        nodes_by_key[key] = answers if is_filter else rng.choice(others, 12)
    save_pkl(nodes_by_key, dataset.meta_dict["test_ns"])


def compute_tgb_reciprocal_ranks(dataset, edges, graph, model):
    """Score each of TGB's test edges on a view of its own, and return the results of TGB's evaluator."""
    data = dataset.full_data
    entity_ids, relation_ids = {}, {}
    for row, (_, source, destination, relation) in enumerate(edges.rows()):
        nodes = data["sources"][row], data["destinations"][row]
        labels = nodes if dataset.name == "tgbl-wiki" else (source, destination)
        entity_ids |= zip(nodes, graph.entities.get_ids(list(map(str, labels))), strict=True)
        if "edge_type" in data:
            relation_id = graph.relations.get_ids([str(relation)])[0]
            relation_ids[data["edge_type"][row]] = to_directed_relation(relation_id)
            relation_ids[data["edge_type"][len(edges) + row]] = to_directed_relation(relation_id, True)
    dataset.load_test_ns()
    reciprocal_ranks = []
    for source, destination, time, relation in list_test_edges(dataset):
        arguments = [np.array([value]) for value in (source, destination, time, relation)]
        (negatives,) = dataset.negative_sampler.query_batch(*arguments[: 4 if relation_ids else 3])
        query = Queries(
            np.int32([entity_ids[source]]), np.int32([relation_ids.get(relation, 0)]), np.float64([time])
        )
        (scores,) = model.score(graph.slice_before(time), query)
        dense_scores = scores.floor[0] + scores.prior_scores
        dense_scores[scores.listed.entity] = scores.value
        dense_scores[entity_ids[source]] = -np.inf  # No model predicts the query entity.
        predictions = {
            "y_pred_pos": dense_scores[[entity_ids[destination]]],
            "y_pred_neg": dense_scores[[entity_ids.get(node) for node in negatives]],
            "eval_metric": ["mrr"],
        }
        reciprocal_ranks.append(Evaluator(dataset.name).eval(predictions)["mrr"])
    return reciprocal_ranks


def fit_model(name, protocol, **settings):
    model_class = registry.resolve_model_class(name)
    return model_class.fit(protocol.training_graph, model_class.build_settings(**settings))


@pytest.mark.parametrize("name", ["tgbl-wiki", "tgbl-coin", "tkgl-polecat", "tkgl-yago", "tkgl-wikidata"])
def test_split_and_ranks_agree_with_py_tgb(name, tmp_path):
    directory, edges = write_edge_list(tmp_path, name)
    dataset = LinkPropPredDataset(name, os.path.relpath(tmp_path, PROJ_DIR), download=False)
    write_negatives(dataset)

    protocol = open_protocol(directory, "tgb")

    assert protocol.training_graph.facts.get_time_range()[1] == (
        dataset.full_data["timestamps"][dataset.train_mask].max()
    )
    assert len(protocol.select_part("valid").build_evaluation_set(0).links) == dataset.val_mask.sum()
    for model in (fit_model("edgebank", protocol, window=0), fit_model("recurrency", protocol)):
        ranks = protocol.build_evaluation_set(0).evaluate_model(model)["time-aware"]
        expected = compute_tgb_reciprocal_ranks(dataset, edges, protocol.full_graph, model)
        assert np.sort(1 / ranks) == pytest.approx(np.sort(expected))


@pytest.mark.parametrize(("batch_size", "expected"), [(None, [3.0, 1.5, 1.5]), (2, [3.0, 3.0, 1.5])])
def test_table_with_one_relation_ranks_objects_on_facts_before_batch(batch_size, expected):
    rows = [(f"u{time}", "edits", f"page {time % 3}", time) for time in range(1, 17)]
    rows += [("new", "edits", "page 3", 17), ("new", "edits", "page 3", 18), ("new", "edits", "page 3", 19)]
    rows.append(("new", "edits", "page 0", 0))
    protocol = open_protocol(rows, "tgb", batch_size=batch_size)

    ranks = protocol.build_evaluation_set(0).evaluate_model(fit_model("edgebank", protocol, window=0))

    assert protocol.label == ("tgb batch_size=2" if batch_size else "tgb")
    # Page 3 first ties with pages 1 and 2, below page 0, and then ties with page 0.
    assert ranks["time-aware"].tolist() == expected


def test_directory_with_chronological_files_keeps_its_split(tmp_path):
    for name, times in {"train": range(5), "valid": range(5, 7), "test": range(7, 12)}.items():
        (tmp_path / f"{name}.txt").write_text("".join(f"a\tr{time % 2}\tb\t{time}\n" for time in times))

    protocol = open_protocol(tmp_path, "tgb")

    assert len(protocol.training_graph.facts) == 5
    assert protocol.build_evaluation_set(0).links.time.tolist() == [7, 7, 8, 8, 9, 9, 10, 10, 11, 11]


def test_read_takes_a_tgb_directory(tmp_path):
    directory, edges = write_edge_list(tmp_path, "tkgl-wikidata")

    graph = coldlink.read(directory)

    expected = edges.select("source", "relation", "destination", "time").unique().rows()
    assert sorted(graph.decode_facts(graph.facts.get_visible()).rows()) == sorted(expected)


@pytest.mark.parametrize(
    ("build_content", "message"),
    [
        (lambda keys: {}, "has no negatives for"),
        (lambda keys: [1, 2], "is not a dict from edges"),
        (lambda keys: dict.fromkeys(keys, np.array([10**6])), "names a node that is not in"),
        (lambda keys: Path(), "is not a pickle of plain lists and arrays"),
    ],
)
def test_invalid_negatives_are_rejected(tmp_path, build_content, message):
    directory, edges = write_edge_list(tmp_path, "tgbl-wiki")
    keys = edges.select("source", pl.col("destination") + pl.col("source").max() + 1, "time").rows()
    (directory / "tgbl-wiki_test_ns_v2.pkl").write_bytes(pickle.dumps(build_content(keys)))

    with pytest.raises(ColdlinkError, match=message):
        open_protocol(directory, "tgb").build_evaluation_set(0)


@pytest.mark.parametrize("text", ["", "header\n", "header\nu1,p1,3\n", "header\n1,2\n", "header\n1,2,soon\n"])
def test_invalid_edge_list_is_rejected(tmp_path, text):
    (tmp_path / "tgbl-wiki_edgelist_v2.csv").write_text(text)

    with pytest.raises(ColdlinkError, match=r"tgbl-wiki_edgelist_v2\.csv is not"):
        open_protocol(tmp_path, "tgb")


def test_too_few_times_are_rejected():
    with pytest.raises(ColdlinkError, match="too few distinct times"):
        open_protocol([("a", "r", "b", 1), ("a", "r", "c", 2)], "tgb")
