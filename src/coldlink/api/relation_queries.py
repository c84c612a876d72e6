"""The relation of a query: one relation, a group's name, or several of those joined by ` or `."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.types import Label, Labels
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Graph
from coldlink.graph.relation_groups import RelationGroup, to_group_relation
from coldlink.io.parsing.conventions import Conventions
from coldlink.io.spelling import find_closest_labels
from coldlink.utils.arrays import Array, take_or_default
from coldlink.utils.logging import warn
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import is_collection
from coldlink.utils.text import format_list, quote_value

_SEPARATOR = " or "
# A name may contain the separator too, as "Criticize or denounce" does.
_MAX_PARTS_PER_NAME = 4


def join_relations(view: Graph, relations: Labels | None) -> Label | None:
    """Return the `relation` argument of a call as one label, which `encode_groups` accepts for a list."""
    if not is_collection(relations):
        return relations  # type: ignore[return-value]
    resolver = _NameResolver(view)
    with attribute_errors_to("relation"):
        labels = _read_names(view, relations)
        names = list(dict.fromkeys(name for label in labels for name in resolver.split_label(label)))
        for name in names:
            if not resolver.is_known(name):
                raise resolver.build_unknown_error("There", name)
        label = _SEPARATOR.join(names)
        if resolver.split_label(label) != names:
            raise ColdlinkError(
                t"{quote_value(label)} is ambiguous: define it in {Parameter('relation_groups')} instead."
            )
    return label


def assign_relation(view: Graph, queries: pl.DataFrame, relations: Labels | None) -> pl.DataFrame:
    """Return a table of `queries` that all have the `relation` argument of a call."""
    if relations is None:
        return queries
    label = join_relations(view, _to_collection(relations))
    return queries.with_columns(relation=pl.lit(label))


def find_relation_ids(view: Graph, relations: Labels) -> Array:
    """Return the ids of the relations that the `relation` argument of a call stands for."""
    label = join_relations(view, _to_collection(relations))
    with attribute_errors_to("relation"):
        return _NameResolver(view).find_members(str(label), np.ones(len(view.relations), bool))


def encode_groups(
    view: Graph, labels: pl.Series, rows: Array, is_usable_relation: Array
) -> tuple[Graph, Array]:
    """Return a view with a query group for each of `labels[rows]`, and their undirected relation ids.

    Raises:
        ColdlinkError: A label is neither a group nor a list, or the model can score none of its members.
    """
    resolver = _NameResolver(view)
    groups = list(view.query_groups)
    ids_by_label: dict[str, int] = {}
    group_labels = labels.gather(rows).to_list()
    for row, label in zip(rows, group_labels, strict=True):
        if label in ids_by_label:
            continue
        try:
            members = resolver.find_members(label, is_usable_relation)
        except ColdlinkError as error:
            raise ColdlinkError(
                t"Query {row}: {error.message}", None, error.value, error.suggestions
            ) from None
        ids_by_label[label] = to_group_relation(len(groups))
        groups.append(RelationGroup(label, members))
    return replace(view, query_groups=tuple(groups)), np.array(
        [ids_by_label[label] for label in group_labels]
    )


def decode_query_relations(view: Graph, relation_ids: Array) -> pl.Series:
    """Return the label of each undirected id: that of a relation or of a group, or null for any relation."""
    # A negative id is an index from the end.
    negative_labels = [*(group.name for group in reversed(view.query_groups)), None]
    return pl.concat([view.relations.text, pl.Series(negative_labels, dtype=pl.String)]).gather(relation_ids)


@dataclass(frozen=True, eq=False)
class _NameResolver:
    """Looks up the names of a view's relations and groups. A relation takes precedence over a group."""

    view: Graph

    @cached_property
    def groups(self) -> Mapping[str, list[str]]:
        return Conventions.from_graph(self.view).relation_groups

    def is_relation(self, name: str) -> bool:
        return bool(self.view.relations.get_ids([name])[0] >= 0)

    def is_known(self, name: str) -> bool:
        return name in self.groups or self.is_relation(name)

    def build_unknown_error(self, first_word: str, name: str) -> ColdlinkError:
        known_names = list(dict.fromkeys([*self.view.relations.text, *self.groups]))
        suggestions = find_closest_labels(name, known_names, limit=3)
        message = (
            f"{first_word} is no relation {name!r}; the closest are {', '.join(map(repr, suggestions))}."
        )
        return ColdlinkError(message, value=name, suggestions=suggestions)

    def split_label(self, label: str) -> list[str]:
        """Return the names that `label` joins, preferring long ones. Some may be unknown."""
        if self.is_known(label):
            return [label]
        parts = label.split(_SEPARATOR)
        names = []
        start = 0
        while start < len(parts):
            stops = range(min(start + _MAX_PARTS_PER_NAME, len(parts)), start, -1)
            stop = next(
                (stop for stop in stops if self.is_known(_SEPARATOR.join(parts[start:stop]))), start + 1
            )
            names.append(_SEPARATOR.join(parts[start:stop]))
            start = stop
        return names if any(map(self.is_known, names)) else [label]

    def find_members(self, label: str, is_usable_relation: Array) -> Array:
        """Return the ids of the usable relations that `label` stands for, sorted by label."""
        names = self.split_label(label)
        for name in names:
            if not self.is_known(name):
                raise self.build_unknown_error("there", name)
        relation_labels = np.array(sorted(self._iter_relations(names)), object)
        if not len(relation_labels):
            raise ColdlinkError(f"no fact has a relation of the group {label!r}.")
        members = self.view.relations.get_ids(relation_labels)
        is_usable = take_or_default(is_usable_relation, members, False)
        if not is_usable.all():
            problem = f"this model was fitted without {format_list(relation_labels[~is_usable].tolist(), 3)}"
            if not is_usable.any():
                raise ColdlinkError(f"{problem}. Fit it again.")
            warn(f"Only the other relations of {quote_value(label)} are scored: {problem}.")
        return members[is_usable]

    def _iter_relations(self, names: list[str]) -> Iterator[str]:
        """Yield each relation once that is one of `names`, or a member of one at any depth."""
        pending, visited = list(names), set()
        while pending:
            if (name := pending.pop()) in visited:
                continue
            visited.add(name)
            if self.is_relation(name):
                yield name
            else:
                pending += self.groups.get(name, ())


def _to_collection(relations: Any) -> Any:
    return relations if is_collection(relations) else [relations]


def _read_names(view: Graph, relations: Any) -> list[str]:
    """Return the normalized labels of a collection. Those of a set are sorted."""
    values = sorted(relations, key=str) if isinstance(relations, set | frozenset) else list(relations)
    if values and not isinstance(relations, Mapping) and not any(map(is_collection, values)):
        names = io.read_queries([(None, value, None, None) for value in values], view)["relation"]
        if not names.has_nulls():
            return names.to_list()
    raise ColdlinkError(
        t"{Parameter('relation')} must be a name or a flat, non-empty list of names, or be omitted."
    )
