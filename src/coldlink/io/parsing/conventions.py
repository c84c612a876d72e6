"""The read options that a graph stores, so that later tables are read in the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from coldlink.graph import Graph
from coldlink.graph.encoded_text import is_encoded, map_dictionary
from coldlink.io.parsing.normalization import try_normalize_label

SIDES = ("subject", "object")


@dataclass(frozen=True)
class Conventions:
    """The typed form of `Graph.conventions`. The field names are keys in saved files.

    The stored label of an entity that has a type is `type:name`.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    """The `columns` option of the first read: a column's name or number for each role."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The canonical name of each alias."""
    fixed_types: Mapping[str, str] = field(default_factory=dict)
    """By side, the type that all its entities have."""
    type_columns: Mapping[str, str] = field(default_factory=dict)
    """By side, the column that contains each entity's type."""
    types: list[str] = field(default_factory=list)
    """Every type that prefixes a label, sorted."""
    has_implicit_types: bool = False
    """Whether `fixed_types` were inferred from the header, so that callers use labels without a type."""
    integer_types: list[str] = field(default_factory=list)
    """The implicit types whose ids were read as integers, and are returned as such."""
    concept_separator: str | None = None
    feeds: list[str] = field(default_factory=list)
    """The feeds, such as `GDELT`, that the first read recognized."""
    sheet: str | None = None
    """The `sheet` option of the first read."""
    query: str | None = None
    """The `query` option of the first read. The database's URI is not stored."""
    bins: Mapping[str, list[float]] = field(default_factory=dict)
    """The bin edges of each column that splits the relations."""
    relation_groups: Mapping[str, list[str]] = field(default_factory=dict)
    """The relations of each group."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """How the columns of attribute tables are read."""

    @classmethod
    def from_graph(cls, graph: Graph) -> Conventions:
        """Return the conventions of `graph`, ignoring unknown keys."""
        return cls(
            **{key: value for key, value in graph.conventions.items() if key in cls.__dataclass_fields__}
        )

    def to_json(self) -> dict[str, Any]:
        """Return the non-empty fields."""
        return {key: value for key, value in asdict(self).items() if value}

    @property
    def implicit_types(self) -> tuple[str, ...]:
        """The subject and the object type of a two-sided graph. For any other graph it is empty."""
        return tuple(self.fixed_types[side] for side in SIDES) if self.has_implicit_types else ()

    @property
    def typed_sides(self) -> list[str]:
        return [side for side in SIDES if side in self.fixed_types or side in self.type_columns]

    def mark_typed(self, labels: pl.Series) -> pl.Series:
        """Return a mask of the labels that start with a known type."""
        return labels.str.extract("^([^:]*):").fill_null("").is_in(self.types)

    def resolve_aliases(self, labels: pl.Series) -> pl.Series:
        """Return `labels` with each alias replaced by its canonical name."""
        if not self.aliases:
            return labels
        if is_encoded(labels):
            return map_dictionary(self.resolve_aliases, labels)
        if len(labels) < len(self.aliases):  # `replace` would convert the whole mapping on every call.
            return pl.Series(labels.name, [self.aliases.get(label, label) for label in labels], pl.String)
        return labels.replace(dict(self.aliases))

    def try_resolve_entity(self, value: object, side: str | None = None) -> str | None:
        """Return the stored label of one entity, or None if that needs the table reader.

        This is the fast path of `resolve_entity_column`, or of `resolve_labels` if `side` is None.
        """
        label = try_normalize_label(value)
        if label is None:
            return None
        label = self.aliases.get(label, label)
        if not self.types:
            return label
        if ":" in label and (type_name := label.partition(":")[0]) in self.types:
            is_wrong_side = self.has_implicit_types and side and type_name != self.fixed_types[side]
            return None if is_wrong_side else label
        if side is None or side in self.type_columns:
            return None
        if side not in self.fixed_types:
            return label
        typed_label = f"{self.fixed_types[side]}:{label}"
        return self.aliases.get(typed_label, typed_label)
