"""Measure how well `anomalies` finds facts whose object was swapped.

    python benchmarks/anomalies.py icews-daily --since 2018-11-17

Of the period's facts that `anomalies` would score, a random 2% get a new object for each draw:

- `uniform`: each eligible entity is equally likely.
- `frequency`: in proportion to its earlier facts, so that the new object's rarity reveals nothing.

An entity is eligible if it has enough earlier facts to be scored, and is the object of one. A swap is
discarded if its pair has another fact in that step. The swapped facts replace the originals, so later
steps have them as history. The pretrained model then ranks the period, as the command does. The AUC is the
probability that a swapped row is more surprising than an unchanged one, which may be a real anomaly.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

import coldlink
from coldlink.api.anomalies import DEFAULT_MIN_FACTS
from coldlink.api.results import build_fact_columns
from coldlink.graph import Facts, FactStore, Graph
from coldlink.task.cutoffs import iter_run_slices
from coldlink.task.pairs import find_pair_links
from coldlink.task.surprise import mark_established_facts

DRAWS = ("uniform", "frequency")
SWAPPED_SHARE = 0.02
TOP_COUNT = 100


def swap_objects(graph: Graph, facts: Facts, draw: str, rng: np.random.Generator) -> Facts:
    """Return `facts`, which are in time order, with objects that are drawn from the earlier steps."""
    objects = facts.object.copy()
    step_times = graph.axis.floor_to_step(facts.time)
    for rows in iter_run_slices(step_times):
        view = graph.slice_before(step_times[rows.start])
        candidates = np.unique(view.facts.get_visible().object)
        candidates = candidates[view.degrees[candidates] >= DEFAULT_MIN_FACTS]
        weights = view.degrees[candidates] if draw == "frequency" else np.ones(len(candidates))
        objects[rows] = rng.choice(candidates, rows.stop - rows.start, p=weights / weights.sum())
    return replace(facts, object=objects)


def mark_absent_pairs(step_graph: Graph, facts: Facts) -> np.ndarray:
    """Return a mask of the `facts` between two entities that have no fact with each other in that step."""
    links = replace(facts, time=step_graph.axis.floor_to_step(facts.time)).to_links()[: len(facts)]
    is_absent = facts.subject != facts.object
    is_absent[find_pair_links(step_graph, links)[0]] = False
    return is_absent


def plant_facts(graph: Graph, start_time: float, rng: np.random.Generator) -> tuple[Graph, pl.DataFrame]:
    """Return `graph` with swapped facts in place of some real ones, and their table with each `draw`."""
    facts = graph.facts.get_since(start_time)
    step_graph = replace(
        graph, facts=FactStore.from_facts(replace(facts, time=graph.axis.floor_to_step(facts.time)))
    )
    facts = facts[mark_established_facts(graph, facts, DEFAULT_MIN_FACTS)]
    draw_indices = rng.random(len(facts)) // SWAPPED_SHARE
    planted_graph, tables = graph, []
    for index, draw in enumerate(DRAWS):
        originals = facts[draw_indices == index]
        swapped = swap_objects(graph, originals, draw, rng)
        is_kept = mark_absent_pairs(step_graph, swapped)
        planted_graph = planted_graph.mask_facts(originals[is_kept]).add_facts(swapped[is_kept])
        tables.append(
            pl.DataFrame(build_fact_columns(graph, swapped[is_kept])).with_columns(draw=pl.lit(draw))
        )
    return planted_graph.compact(), pl.concat(tables)


def compute_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    negatives = np.sort(negatives)
    lower_counts = np.searchsorted(negatives, positives, "left") + np.searchsorted(
        negatives, positives, "right"
    )
    return float(lower_counts.mean() / (2 * len(negatives)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", help="Fact files, or a saved model whose facts are used.")
    parser.add_argument("--since", required=True)
    parser.add_argument("--until")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    graph = coldlink.api.open_source(arguments.source).graph
    if arguments.until is not None:
        graph = graph.slice_before(coldlink.io.parse_time(arguments.until, graph)).compact()
    start_time = coldlink.io.parse_time(arguments.since, graph)
    graph, planted = plant_facts(graph, start_time, np.random.default_rng(arguments.seed))
    rows = coldlink.api.open_source(graph).anomalies(arguments.since, limit=None)
    rows = rows.join(planted, ["subject", "relation", "object", "time"], "left", maintain_order="left")

    unchanged = rows.filter(pl.col("draw").is_null())
    for draw in DRAWS:
        surprises = rows.filter(draw=draw)["surprise"].to_numpy()
        auc = compute_auc(surprises, unchanged["surprise"].to_numpy())
        planted_count = len(planted.filter(draw=draw))
        print(f"{draw}: AUC {auc:.3f} of {len(surprises):,} listed among {planted_count:,} swapped facts")
    fact_counts = unchanged.select(pl.min_horizontal("subject_facts", "object_facts")).to_series()
    print(
        f"Median earlier facts of the rarer end: {fact_counts.median():.0f} in {len(unchanged):,} unchanged "
        f"rows, and {fact_counts[:TOP_COUNT].median():.0f} in their top {TOP_COUNT}"
    )


if __name__ == "__main__":
    main()
