"""Loading one table of facts, and validating its subjects, relations and objects."""

from dataclasses import dataclass, replace

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.graph.encoded_text import list_distinct
from coldlink.io import limits
from coldlink.io.formats.table import Table, ValidatedRows, map_slices
from coldlink.io.options import ReadOptions
from coldlink.io.parsing.adapter import TableAdapter
from coldlink.io.parsing.column_order import check_column_order
from coldlink.io.parsing.conventions import SIDES, Conventions
from coldlink.io.parsing.labels import resolve_entity_column
from coldlink.io.parsing.normalization import normalize_label_column
from coldlink.io.parsing.schema import PLACEHOLDER, TableSchema
from coldlink.io.parsing.sides import (
    infer_side_types,
    list_shared_names,
    require_matching_header,
    set_implicit_types,
)
from coldlink.io.readers.aliases import assign_alias_sides
from coldlink.utils.messages import Parameter
from coldlink.utils.text import format_list, quote_value

DEFAULT_RELATION = "linked to"
"""The relation of the facts in a table that has no relation column."""


@dataclass
class FactLabelLoader:
    """The `load_rows` step of `infer_schema` for one table of facts, and what that step finds."""

    options: ReadOptions
    conventions: Conventions
    """`load_rows` adds the table's entity types."""
    graph: Graph | None
    earlier_row_count: int
    """The rows in the earlier tables of the source, which count towards `limits.MAX_ROWS`."""
    has_integer_ids: bool = False
    """Set by `load_rows`: whether both entity columns contain integers rather than text."""

    def load_rows(self, table: Table, schema: TableSchema) -> ValidatedRows:
        """Return the rows whose subject, relation and object are valid, with those as stored labels."""
        # The adapters of other layouts, and the users of additional facts, need plain text.
        if table.load_encoded_columns and type(schema.adapter) is TableAdapter and self.graph is None:
            table = replace(table, load_columns=table.load_encoded_columns)
        rows = ValidatedRows.from_table(table, schema.roles, self.options.skip_bad_rows)
        if self.earlier_row_count + len(rows.frame) + rows.skipped.total() > limits.MAX_ROWS:
            raise ColdlinkError(f"With {table.name}, the row count exceeds the limit of {limits.MAX_ROWS:,}.")

        has_integer_subjects = normalize_label_column(rows, "subject")
        has_integer_objects = normalize_label_column(rows, "object")
        self.has_integer_ids = has_integer_subjects and has_integer_objects
        _skip_blank_rows(rows)
        schema.adapter.decode_cells(rows)
        schema.adapter.drop_incomplete_rows(rows)
        if "relation" in schema.roles:
            normalize_label_column(rows, "relation")
        else:
            relation = self._get_default_relation(table)
            rows.set_column("relation", pl.repeat(relation, len(rows.frame), dtype=pl.String, eager=True))

        for role in ("subject", "relation", "object"):
            rows.reject_rows(rows.frame[role].is_null(), f"empty {role}")
        for side in SIDES:
            is_placeholder = map_slices(lambda labels: labels == PLACEHOLDER, rows.frame[side])
            rows.reject_rows(is_placeholder, f"'?' for the {side}, as in a query")
        if self._is_column_order_assumed(table, schema):
            check_column_order(rows, "relation" in schema.roles)

        self.conventions = schema.update_conventions(self.conventions)
        if self.conventions.has_implicit_types:
            require_matching_header(table, schema.roles, self.conventions.implicit_types)
        if self.graph is None:
            self._infer_types(rows, schema, (has_integer_subjects, has_integer_objects))
        for side in SIDES:
            self.conventions = resolve_entity_column(rows, side, self.conventions)
        return rows

    def _infer_types(self, rows: ValidatedRows, schema: TableSchema, has_integers: tuple[bool, bool]) -> None:
        """Give a new graph the types that its first header implies, unless the user gave any."""
        conventions = self.conventions
        if not (conventions.types or conventions.type_columns) and (
            types := infer_side_types(rows, schema.roles)
        ):
            if self.earlier_row_count:
                _reject_shared_names(rows, types)
                return
            conventions = replace(set_implicit_types(conventions, types), integer_types=list(types))
        if not (types := conventions.implicit_types) or not len(rows.frame):
            self.conventions = conventions
            return

        def mark_present(names: pl.Series, side: str) -> pl.Series:
            return names.is_in(list_distinct(rows.frame[side]).implode())

        is_integer_type = dict(zip(types, has_integers, strict=True))
        self.conventions = replace(
            conventions,
            integer_types=[name for name in conventions.integer_types if is_integer_type[name]],
            aliases=assign_alias_sides(conventions.aliases, conventions, mark_present),
        )

    def _get_default_relation(self, table: Table) -> str:
        if self.graph is None:
            return DEFAULT_RELATION
        relations = self.graph.relations
        if len(relations) == 0 or relations.get_ids([DEFAULT_RELATION])[0] >= 0:
            return DEFAULT_RELATION
        if DEFAULT_RELATION in self.conventions.relation_groups:  # `bins` has split it.
            return DEFAULT_RELATION
        if len(relations) == 1:
            return relations[0]
        raise ColdlinkError(
            t"{table.name} has no relation column, but the graph has several relations. Its columns are "
            t"{format_list(table.get_column_names())}: add one, or select it with "
            t"{Parameter('columns', 'relation=NAME')}."
        )

    def _is_column_order_assumed(self, table: Table, schema: TableSchema) -> bool:
        """Return whether a new graph's roles rest only on the default order of the columns."""
        is_order_known = (
            table.header is not None
            or table.is_positional
            or schema.adapter.has_fixed_column_order
            or self.options.column_mapping
        )
        return not is_order_known and self.graph is None


def _skip_blank_rows(rows: ValidatedRows) -> None:
    """Skip the rows of a frame or a sheet whose cells are all null. Text readers omit blank lines."""
    if rows.table.row_unit == "row" and not rows.table.is_positional:
        is_blank = rows.frame.select(pl.all_horizontal(pl.exclude("line").is_null())).to_series()
        rows.skip_rows(is_blank, "no cells")


def _reject_shared_names(rows: ValidatedRows, types: tuple[str, ...]) -> None:
    """Stop if a two-sided table would merge two entities, because the tables before it have no types."""
    if len(shared_names := list_shared_names(rows)):
        raise ColdlinkError(
            t"{rows.table.name} has {quote_value(shared_names[0])} on both sides, but the tables before it "
            t"name no types. Pass {Parameter('subject_type', types[0])} and "
            t"{Parameter('object_type', types[1])}."
        )
