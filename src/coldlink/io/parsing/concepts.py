"""Concept frames, whose rows are an `entity`, its `concept`, and the time `since` which it has it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from coldlink.graph import TIMELESS, Graph
from coldlink.graph.concepts import WITH_FIRST_FACTS, find_first_times
from coldlink.graph.encoded_text import decode_column
from coldlink.io.parsing.concept_lists import split_concept_lists
from coldlink.io.parsing.conventions import SIDES, Conventions

# In a shorter column, `unique` costs more than it saves.
_MIN_ROWS_TO_DEDUPLICATE = 1_000


def build_timeless_concepts(
    entities: pl.Series | Sequence[str] = (), concepts: pl.Series | Sequence[str] = ()
) -> pl.DataFrame:
    """Return a concept frame of pairs that are valid at all times; by default, an empty one."""
    return pl.DataFrame(
        [
            pl.Series("entity", entities, pl.String),
            pl.Series("concept", concepts, pl.String),
            pl.Series("since", np.full(len(entities), TIMELESS), pl.Float64),
        ]
    )


def extract_column_concepts(
    frame: pl.DataFrame, entity_column: str, concept_column: str, separator: str
) -> pl.DataFrame:
    """Return the concepts in `concept_column`, each dated at the first `time` at which its cell occurs."""
    cells = frame.select(entity=entity_column, concept=concept_column, since="time").drop_nulls()
    cells = _select_earliest(cells)
    return split_concept_lists(cells.with_columns(decode_column(cells["entity"])), separator)


def extract_type_concepts(facts: pl.DataFrame, conventions: Conventions) -> pl.DataFrame | None:
    """Return the type of each entity in `facts` as a timeless concept; None unless the user gave types."""
    sides = conventions.typed_sides
    if not sides or conventions.has_implicit_types:
        return None
    columns = (
        facts[side] if len(facts) < _MIN_ROWS_TO_DEDUPLICATE else facts[side].unique() for side in sides
    )
    labels = sorted({label for column in columns for label in column.to_list() if ":" in label})
    return build_timeless_concepts(labels, [label.partition(":")[0] for label in labels])


def merge_fact_concepts(concepts: pl.DataFrame, facts: pl.DataFrame, graph: Graph | None) -> pl.DataFrame:
    """Return each pair of `concepts` once, sorted, with `WITH_FIRST_FACTS` as its `since` where that holds.

    Args:
        concepts: The concepts that were extracted from the rows of `facts`, dated at those rows.
        facts: The facts that were read.
        graph: The graph that `facts` extend, if any. An entity's first facts may be in it.
    """
    pairs = _select_earliest(concepts)
    is_dated = pl.col("since") > WITH_FIRST_FACTS
    if pairs.select(is_dated.any()).item():
        first_times = _compute_first_times(facts)
        if graph is not None:
            graph_times = find_first_times(graph.facts, graph.entities.get_ids(first_times["entity"]))
            first_times = first_times.with_columns(first=np.minimum(first_times["first"], graph_times))
        is_first = is_dated & (pl.col("since") <= pl.col("first"))
        since = pl.when(is_first).then(WITH_FIRST_FACTS).otherwise("since")
        pairs = pairs.join(first_times, on="entity", how="left").select("entity", "concept", since=since)
    return pairs.sort("entity", "concept")


def merge_source_concepts(
    concept_frames: Sequence[pl.DataFrame | None], fact_frames: Sequence[pl.DataFrame], graph: Graph
) -> pl.DataFrame:
    """Return the concepts of sources that were read separately for `graph`, as if they were read together."""
    frames = [
        restore_row_times(concepts, facts)
        for concepts, facts in zip(concept_frames, fact_frames, strict=True)
        if concepts is not None
    ]
    if not frames:
        return build_timeless_concepts()
    return merge_fact_concepts(pl.concat(frames), pl.concat(fact_frames), graph)


def restore_row_times(concepts: pl.DataFrame, facts: pl.DataFrame) -> pl.DataFrame:
    """Invert `merge_fact_concepts`: replace `WITH_FIRST_FACTS` with the entity's first time in `facts`."""
    since = pl.when(pl.col("since") == WITH_FIRST_FACTS).then("first").fill_null(pl.col("since"))
    pairs = concepts.join(_compute_first_times(facts), on="entity", how="left")
    return pairs.select("entity", "concept", since=since)


def _compute_first_times(facts: pl.DataFrame) -> pl.DataFrame:
    first_times_by_side = [facts.group_by(entity=side).agg(first=pl.col("time").min()) for side in SIDES]
    first_times = pl.concat(first_times_by_side).group_by("entity").agg(pl.col("first").min())
    return first_times.with_columns(decode_column(first_times["entity"]))


def _select_earliest(concepts: pl.DataFrame) -> pl.DataFrame:
    return concepts.group_by("entity", "concept").agg(pl.col("since").min())
