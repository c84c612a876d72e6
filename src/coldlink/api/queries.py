"""Encoding labelled queries as ids, with errors and warnings that identify the invalid label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.names import check_entities, resolve_entities
from coldlink.api.relation_queries import encode_groups, join_relations
from coldlink.api.types import FactEnd, Labels, TimeValue
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph, Links, Queries
from coldlink.graph.relations import ANY_RELATION, to_directed_relation
from coldlink.io.parsing.conventions import SIDES, Conventions
from coldlink.io.parsing.fast_path import try_parse_row
from coldlink.io.parsing.sides import move_untyped_concepts
from coldlink.utils.arrays import Array, take_or_default
from coldlink.utils.logging import warn
from coldlink.utils.scalars import require_scalars
from coldlink.utils.validation import require_choice

# A query time causes a warning if it is outside the facts' time range by more than both of these.
_DISTANT_TIME_RANGE_SHARE = 0.25
_DISTANT_TIME_STEPS = 2


class QueryFields(NamedTuple):
    """One query as the user passed it. None is an unspecified field."""

    subject: Labels | None = None
    relation: Labels | None = None
    object: Labels | None = None
    time: TimeValue | None = None


@dataclass(frozen=True, eq=False)
class QueryEncoder:
    """Converts tables from `io.read_queries` to ids, and returns a view that includes any new entities."""

    is_usable_relation: Array
    """[relations]: whether the model can score the relation."""
    now: float | None
    """The time whose next step is the default query time, or None for that of the view."""
    strict: bool = False
    """Whether an unknown entity is an error: see `api.names`."""

    def encode_single_query(self, view: Graph, fields: QueryFields) -> tuple[Graph, Queries]:
        """Read and encode one query. The `parameter` of an error is the name of the invalid field."""
        fields = fields._replace(relation=join_relations(view, fields.relation))
        require_scalars(**fields._asdict())
        if (queries := self.try_encode_known_query(view, fields)) is not None:
            return view, queries
        try:
            side = "object" if fields.subject is None else "subject"
            return self.encode_queries(view, io.read_queries([tuple(fields)], view), side)
        except ColdlinkError as error:
            error.parameter = self._find_invalid_field(view, fields)
            raise

    def encode_queries(
        self, view: Graph, table: pl.DataFrame, parameter: str = "queries"
    ) -> tuple[Graph, Queries]:
        """Encode rows in which exactly one of `subject` and `object` is null. They come from `parameter`."""
        table = table if self.strict else resolve_entities(view, table, SIDES, parameter)
        subjects = table["subject"]
        objects = table["object"]
        is_inverse_query = _mark_nulls(subjects)
        invalid_rows = np.flatnonzero(is_inverse_query == _mark_nulls(objects))
        if invalid_rows.size:
            raise ColdlinkError(
                f"Query {invalid_rows[0]} must specify either a subject or an object, and omit the other."
            )
        query_entities = subjects.zip_with(pl.Series(~is_inverse_query), objects)
        view = move_untyped_concepts(view.add_entities(query_entities), query_entities)
        view, relation_ids = self._encode_relations(view, table["relation"])
        relations = to_directed_relation(relation_ids, is_inverse_query)
        times = self._encode_times(view, table["time"])
        queries = Queries(view.entities.get_ids(query_entities), relations.astype(np.int32), times)
        _warn_about_distant_times(view, times)
        _warn_about_new_entities(view, queries.entity)
        check_entities(view, queries.entity, parameter, self.strict)
        return view, queries

    def encode_links(self, view: Graph, table: pl.DataFrame, ask: FactEnd) -> tuple[Graph, Links]:
        """Encode rows that have both ends, each as the answer to a query for its `ask` end."""
        require_choice("ask", ask, ("subject", "object"))
        invalid_rows = (table["subject"].is_null() | table["object"].is_null()).arg_true()
        if len(invalid_rows):
            raise ColdlinkError(f"Pair {invalid_rows[0]} must specify both a subject and an object.")
        table = table if self.strict else resolve_entities(view, table, SIDES, "pairs")
        answers = table[ask]
        view, queries = self.encode_queries(
            view, table.with_columns(pl.lit(None, pl.String).alias(ask)), "pairs"
        )
        view = move_untyped_concepts(view.add_entities(answers), answers)
        answer_ids = view.entities.get_ids(answers)
        check_entities(view, answer_ids, "pairs", self.strict)
        return view, queries.to_links(answer_ids)

    def try_encode_known_query(self, view: Graph, fields: QueryFields) -> Queries | None:
        """Encode a valid query whose entity has facts, without a table. Return None for any other query."""
        if (row := try_parse_row(fields, view, Conventions.from_graph(view))) is None:
            return None
        subject, relation, object, time = row
        labels = [label for label in (subject, object) if label is not None]
        entity_ids = view.entities.get_ids(labels)
        if len(labels) != 1 or entity_ids[0] < 0 or not view.facts.count_links(entity_ids)[0]:
            return None
        if relation is None:
            relation_id = _get_default_relation(view)
        else:
            relation_id = int(view.relations.get_ids([relation])[0])
            if not (0 <= relation_id < len(self.is_usable_relation) and self.is_usable_relation[relation_id]):
                return None
        times = np.array([self._get_default_time(view) if time is None else time], np.float64)
        _warn_about_distant_times(view, times)
        return Queries(
            entity_ids, np.array([to_directed_relation(relation_id, subject is None)], np.int32), times
        )

    def _get_default_time(self, view: Graph) -> float:
        return view.axis.get_next_step(view.now if self.now is None else self.now)

    def _encode_relations(self, view: Graph, labels: pl.Series) -> tuple[Graph, Array]:
        """Return a view with any groups, and undirected ids. Null means any relation, or the only one."""
        relation_ids = view.relations.get_ids(labels)
        is_specified = ~_mark_nulls(labels)
        is_usable = take_or_default(self.is_usable_relation, relation_ids, False)
        if (other_rows := np.flatnonzero(is_specified & ~is_usable)).size:
            if (untrained_rows := other_rows[relation_ids[other_rows] >= 0]).size:
                row = int(untrained_rows[0])
                raise ColdlinkError(
                    f"Query {row}: this model was fitted without the relation {labels[row]!r}. Fit it again."
                )
            view, relation_ids[other_rows] = encode_groups(view, labels, other_rows, self.is_usable_relation)
        return view, np.where(is_specified, relation_ids, _get_default_relation(view))

    def _encode_times(self, view: Graph, column: pl.Series) -> Array:
        times = column.cast(pl.Float64).to_numpy(writable=True)
        if column.has_nulls():
            times[np.isnan(times)] = self._get_default_time(view)
        return times

    def _find_invalid_field(self, view: Graph, fields: QueryFields) -> str:
        """Return the name of the field that made a query fail, by reading the time and the relation alone."""
        partial_queries = {
            "time": QueryFields(time=fields.time),
            "relation": QueryFields(relation=fields.relation),
        }
        for name, partial_query in partial_queries.items():
            try:
                self._encode_relations(view, io.read_queries([tuple(partial_query)], view)["relation"])
            except ColdlinkError:
                return name
        return "object" if fields.subject is None and fields.object is not None else "subject"


def _get_default_relation(view: Graph) -> int:
    return 0 if len(view.relations) == 1 else ANY_RELATION


def _mark_nulls(column: pl.Series) -> Array:
    # A uniform column avoids `is_null`, whose 0.1 ms is a large part of the latency of a single query.
    if column.null_count() in (0, len(column)):
        return np.full(len(column), column.has_nulls())
    return column.is_null().to_numpy()


def _warn_about_distant_times(view: Graph, times: Array) -> None:
    if not (len(times) and len(view.facts)):
        return
    first_time, last_time = view.facts.get_time_range()
    distance_before = first_time - times.min()
    distance = max(distance_before, times.max() - last_time)
    if distance > max(
        _DISTANT_TIME_RANGE_SHARE * (last_time - first_time), _DISTANT_TIME_STEPS * view.axis.step
    ):
        side = "before the first" if distance == distance_before else "after the last"
        duration = io.format_duration(distance, view.axis)
        warn(f"A query's time is {duration} {side} fact, so recent evidence has little weight.")


def _warn_about_new_entities(view: Graph, query_entity_ids: Array) -> None:
    """Warn if some query entities of a batch have no facts."""
    if len(query_entity_ids) <= 1:
        return
    if new_count := len(np.unique(query_entity_ids[view.facts.count_links(query_entity_ids) == 0])):
        distinct_count = len(np.unique(query_entity_ids))
        warn(f"{new_count:,} of {distinct_count:,} query entities are new: they occur in no fact.")
