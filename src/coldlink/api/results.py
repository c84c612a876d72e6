"""Converting scored links to the labelled columns of result tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.names import mark_known_entities
from coldlink.api.relation_queries import decode_query_relations
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Facts, Graph, Links
from coldlink.graph.relations import ANY_RELATION, to_base_relation
from coldlink.io.formatting import format_entity_ids, gather_labels
from coldlink.models.base import Explanation, Model
from coldlink.task.cutoffs import iter_views_by_time
from coldlink.task.pairs import iter_masked_views, mark_known_links
from coldlink.task.relations import predict_relations
from coldlink.utils.arrays import Array
from coldlink.utils.messages import Parameter


@dataclass(frozen=True, eq=False)
class ResultBuilder:
    """Builds the columns that `predict` and `score` share. It rejects options that the model lacks."""

    model: Model[Any]
    full_view: Graph
    """All facts of the call, for the column `known`. With `past_only`, a query is scored on fewer."""
    explain: bool
    within: float | None
    """The window length of `link_probability`, in the unit of the time axis."""

    def __post_init__(self) -> None:
        if self.explain and not self.model.abilities.explains:
            raise ColdlinkError(
                t"This model gives no explanations: omit {Parameter('explain')}, or use the evidence model.",
                "explain",
            )
        if self.within is not None and not self.model.abilities.link_probabilities:
            raise ColdlinkError(
                t"This model gives no link probabilities: omit {Parameter('within')}, "
                t"or use the evidence model.",
                "within",
            )

    def build_columns(
        self, view: Graph, links: Links, scores: Array, mask_pairs: bool = False, past_only: bool = False
    ) -> dict[str, Any]:
        """Return the columns from `score` onward, for `links` that were scored in `view`.

        With `mask_pairs`, each link's predictions are made on the masked view of `Model.score_links`. With
        `past_only`, they are made from the facts before its time, which need no masking.
        """
        link_probabilities, likeliest_relations = self._predict_links(
            view, links, scores, mask_pairs, past_only
        )
        columns = {
            "score": scores,
            "known": mark_known_links(self.full_view, links),
            "probability": self._compute_probabilities(scores),
        }
        if self.within is not None:
            columns["link_probability"] = link_probabilities
        columns |= build_fact_columns(view, links.to_facts())
        columns["likeliest_relation"] = _build_relation_column(view, likeliest_relations)
        columns["query_known"] = mark_known_entities(self.full_view, links.entity)
        if self.explain:
            explanations: dict[int, list[Explanation]] = {}
            for past_view, rows in iter_views_by_time(view, links.time, past_only):
                explanations.update(
                    zip(rows.tolist(), self.model.explain(past_view, links[rows]), strict=True)
                )
            columns["reasons"] = _build_reasons_column(view, [explanations[row] for row in range(len(links))])
        return columns

    def _predict_links(
        self, view: Graph, links: Links, scores: Array, mask_pairs: bool, past_only: bool
    ) -> tuple[Array, Array]:
        """Return each link's probability `within` the window, and its likeliest relation if it has none."""

        def iter_views(rows: Array, by_time: bool) -> Iterator[tuple[Graph, Array]]:
            if mask_pairs and not past_only:
                groups = iter_masked_views(view, links[rows])
            else:
                groups = iter_views_by_time(view, links.time[rows], by_time, reads_degrees=True)
            return ((group_view, rows[indices]) for group_view, indices in groups)

        probabilities = np.full(len(scores), np.nan)
        if self.within is not None:
            for group_view, rows in iter_views(np.arange(len(links)), past_only):
                probabilities[rows] = self.model.predict_link_probability(
                    group_view, links[rows], scores[rows], self.within
                )
        relations = np.full(len(scores), ANY_RELATION)
        if len(unspecified_rows := (links.relation < 0).nonzero()[0]):
            for group_view, rows in iter_views(unspecified_rows, by_time=False):
                relations[rows] = to_base_relation(predict_relations(group_view, links[rows], past_only))
        return probabilities, relations

    def _compute_probabilities(self, scores: Array) -> Array | pl.Series:
        if self.model.abilities.probabilities:
            return np.exp(scores)
        return pl.Series([None], dtype=pl.Float64).new_from_index(0, len(scores))


def build_table(columns: Mapping[str, pl.Series | Array]) -> pl.DataFrame:
    """Return `pl.DataFrame(columns)`, without the checks for other kinds of value that take half its time."""
    return pl.DataFrame(
        [
            column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, column)
            for name, column in columns.items()
        ]
    )


def build_entity_column(view: Graph, entity_ids: Array, side: str | None = None) -> pl.Series:
    """Return the entities' labels as the user writes them: see `io.format_entities`."""
    return format_entity_ids(entity_ids, view, side)


def build_fact_columns(view: Graph, facts: Facts) -> dict[str, pl.Series]:
    """Return the columns `subject`, `relation`, `object` and `time`, in the format of the user's input."""
    return {
        "subject": build_entity_column(view, facts.subject, "subject"),
        "relation": _build_relation_column(view, facts.relation),
        "object": build_entity_column(view, facts.object, "object"),
        "time": io.format_times(facts.time, view.axis),
    }


def build_list_column(row_indices: Array, values: pl.Series, row_count: int) -> pl.Series:
    """Return `row_count` lists, possibly empty, with `values[i]` in the list at `row_indices[i]`."""
    values_by_row = pl.DataFrame({"row": row_indices.astype(np.int64), "values": values})
    lists = values_by_row.group_by("row").agg("values")
    all_rows = pl.DataFrame({"row": np.arange(row_count)}).join(lists, "row", "left", maintain_order="left")
    return all_rows.select(pl.col("values").fill_null([])).to_series()


def _build_relation_column(view: Graph, relation_ids: Array) -> pl.Series:
    """Return the labels of undirected relations, with null for `ANY_RELATION`."""
    if view.query_groups:
        return decode_query_relations(view, relation_ids)
    return gather_labels(view.relations.text, relation_ids)


def _build_reasons_column(view: Graph, explanations_by_link: list[list[Explanation]]) -> pl.Series:
    """Return, for each link, a list of structs with the fields `kind`, `words`, `weight` and `facts`."""
    explanations = [item for link_explanations in explanations_by_link for item in link_explanations]
    cited_facts = Facts.empty().concatenate(*(item.facts for item in explanations))
    fact_table = build_table(build_fact_columns(view, cited_facts))
    reason_table = build_table(
        {
            "kind": pl.Series([item.kind for item in explanations], dtype=pl.String),
            "words": pl.Series([item.description for item in explanations], dtype=pl.String),
            "weight": pl.Series([item.weight for item in explanations], dtype=pl.Float64),
            "facts": _group_consecutive_rows(fact_table, [len(item.facts) for item in explanations]),
        }
    )
    return _group_consecutive_rows(reason_table, list(map(len, explanations_by_link)))


def _group_consecutive_rows(table: pl.DataFrame, group_sizes: list[int]) -> pl.Series:
    """Return a list of structs for each group of consecutive rows."""
    rows = table.to_struct()
    if not group_sizes:
        return pl.Series(dtype=pl.List(rows.dtype))
    return pl.Series(
        [
            rows.slice(stop - size, size)
            for stop, size in zip(accumulate(group_sizes), group_sizes, strict=True)
        ]
    )
