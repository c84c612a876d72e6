"""When each entity type first answered each directed relation.

The types are the explicit ones. A graph without types whose first facts have disjoint subjects and objects
gets two inferred types: an entity's type is the side of its first fact.

Every value is the time of a first occurrence, so comparing it with a cutoff time reveals no later fact. The
stored facts are read once, and a view then costs time in proportion to its added facts.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from coldlink.graph import Facts, FactStore, Graph
from coldlink.graph.concepts import find_first_times
from coldlink.graph.fact_set import FactSet
from coldlink.graph.relations import to_directed_relation
from coldlink.io.parsing.sides import NO_SIDE, get_type_indices
from coldlink.utils.arrays import Array, split_into_slices

# Sides are inferred once this many ends of distinct pairs are entities of an earlier pair. If each had a
# random side, all would keep their side with the probability 2 ** -50.
_MIN_RECURRING_ENDS = 50
_INITIAL_PREFIX_LENGTH = 256
_FACTS_PER_CHUNK = 4_000_000
_INFERRED_TYPE_COUNT = 2


class TypeRoles(NamedTuple):
    """The types of a graph's entities, and the roles that they have had."""

    entity_types: Array
    """[entities]: the index of each entity's type, or `NO_SIDE`, which selects the last column below."""
    first_times: Array
    """[directed relations, types + 1]: the time of the type's first fact as the answer, or infinity."""
    start_time: float
    """The types apply to cutoff times after this one. It is -infinity for explicit types."""

    @property
    def is_inferred(self) -> bool:
        return self.start_time > -np.inf


class _Roles(NamedTuple):
    """`TypeRoles.entity_types`, which is empty for explicit types, and `first_times`, without padding."""

    entity_types: Array
    first_times: Array


class _Prefix(NamedTuple):
    """The earliest facts that suffice to tell whether subjects and objects are disjoint."""

    end_time: float
    """The time of the last of them, or infinity if all facts are too few."""
    is_disjoint: bool


def get_type_roles(view: Graph, infer_types: bool = True) -> TypeRoles | None:
    """Return the roles in `view`, ignoring its cutoff, or None if it has no explicit or inferred types."""
    store = replace(view.facts, cutoff_time=np.inf)
    if type_names := tuple(view.conventions.get("types", ())):
        return _get_explicit_roles(view, store, type_names)
    if not infer_types or not (prefix := _get_prefix(store)).is_disjoint:
        return None
    types, first_times = _get_roles(store, "inferred", _infer_roles)
    types = _pad_rows(types, len(view.entities), NO_SIDE)
    return TypeRoles(types, _pad_rows(first_times, 2 * len(view.relations), np.inf), prefix.end_time)


def _get_explicit_roles(view: Graph, store: FactStore, type_names: tuple[str, ...]) -> TypeRoles:
    types = get_type_indices(view, type_names)
    no_times = np.empty((0, len(type_names) + 1))

    name = str(type_names)

    def compute_roles(facts: FactStore) -> _Roles:
        if not len(facts.added.facts):
            return _Roles(types[:0], _update_first_times(no_times, facts.get_visible(), types))
        base, added = _split_added(facts)
        base_times = _get_roles(base, name, compute_roles).first_times
        return _Roles(types[:0], _update_first_times(base_times, added, types))

    first_times = _get_roles(store, name, compute_roles).first_times
    return TypeRoles(types, _pad_rows(first_times, 2 * len(view.relations), np.inf), -np.inf)


def _infer_roles(store: FactStore) -> _Roles:
    """Return the `entity_types` and `first_times` of inferred types, up to the highest ids with a fact."""
    if len(store.added.facts):
        base, added = _split_added(store)
        types, first_times = _get_roles(base, "inferred", _infer_roles)
        entities, indices = np.unique(np.concatenate([added.subject, added.object]), return_inverse=True)
        subjects, objects = np.split(indices, 2)
        sides, side_times = _find_first_sides(replace(added, subject=subjects, object=objects))
        types = _pad_rows(types.copy(), entities[-1] + 1, NO_SIDE)
        is_new = types[entities] == NO_SIDE
        types[entities[is_new]] = sides[is_new]
        differs = types[entities] != sides
        # An added fact that is an entity's first may change its type, and so the roles of all its facts.
        if not (side_times[differs] <= find_first_times(store, entities[differs])).any():
            return _Roles(types, _update_first_times(first_times, added, types))
    facts = store.get_visible()
    types, _ = _find_first_sides(facts)
    return _Roles(types, _update_first_times(np.empty((0, _INFERRED_TYPE_COUNT + 1)), facts, types))


def _find_first_sides(facts: Facts) -> tuple[Array, Array]:
    """Return the side and the time of each entity's first fact. At equal times, the side is the subject's."""
    entity_count = max(facts.subject.max(initial=-1), facts.object.max(initial=-1)) + 1
    times = np.full((2, entity_count), np.inf)
    for rows in split_into_slices(len(facts), _FACTS_PER_CHUNK):
        np.minimum.at(times[0], facts.subject[rows], facts.time[rows])
        np.minimum.at(times[1], facts.object[rows], facts.time[rows])
    first_times = times.min(axis=0)
    return np.where(np.isinf(first_times), NO_SIDE, times[1] < times[0]).astype(np.int8), first_times


def _update_first_times(first_times: Array, facts: Facts, entity_types: Array) -> Array:
    """Return a copy of `TypeRoles.first_times` that also covers `facts`."""
    first_times = _pad_rows(first_times.copy(), 2 * (int(facts.relation.max(initial=-1)) + 1), np.inf)
    column_count = first_times.shape[1]
    for rows in split_into_slices(len(facts), _FACTS_PER_CHUNK):
        for inverse, answers in enumerate((facts.object[rows], facts.subject[rows])):
            cells = to_directed_relation(facts.relation[rows].astype(np.int64), inverse) * column_count
            cells += entity_types[answers].astype(np.int64) % column_count
            np.minimum.at(first_times.reshape(-1), cells, facts.time[rows])
    return first_times


def _get_prefix(store: FactStore) -> _Prefix:
    cache = store.stored.cache
    if _Prefix not in cache:
        cache[_Prefix] = _find_prefix(FactStore(store.stored))
    overlay_times = [layer.facts.time[0] for layer in (store.added, store.hidden) if len(layer.facts)]
    if all(time > cache[_Prefix].end_time for time in overlay_times):
        return cast(_Prefix, cache[_Prefix])
    return _get_cached(store, "prefix", _find_prefix)


def _find_prefix(store: FactStore) -> _Prefix:
    """Read ever more of the earliest facts, until they have `_MIN_RECURRING_ENDS`."""
    stored_times, length = store.stored.facts.time, _INITIAL_PREFIX_LENGTH
    while True:
        cutoff_time = np.nextafter(stored_times[length], np.inf) if length < len(stored_times) else np.inf
        facts = store.slice_before(cutoff_time).get_visible()
        _, first_rows = np.unique(facts.subject.astype(np.int64) << 32 | facts.object, return_index=True)
        pairs = facts[np.sort(first_rows)]
        _, first_ends = np.unique(np.column_stack([pairs.subject, pairs.object]), return_index=True)
        recurrence_times = np.delete(np.repeat(pairs.time, 2), first_ends)
        if len(recurrence_times) >= _MIN_RECURRING_ENDS:
            end_time = float(recurrence_times[_MIN_RECURRING_ENDS - 1])
            pairs = pairs[pairs.time <= end_time]
            return _Prefix(end_time, not np.isin(pairs.subject, pairs.object).any())
        if cutoff_time == np.inf:
            return _Prefix(np.inf, False)
        length *= 4


def _get_roles(store: FactStore, name: str, compute: Callable[[FactStore], _Roles]) -> _Roles:
    """Return `compute(store)`, which is cached. A model file stores that of the stored facts."""
    if store.overlay_size:
        return _get_cached(store, name, compute)
    return store.stored.derived.get_record(f"roles {name}", _Roles, lambda: compute(store))


def _get_cached[T](store: FactStore, name: object, compute: Callable[[FactStore], T]) -> T:
    """Return `compute(store)`, which is kept with the topmost layer that has facts."""
    layers = [layer for layer in (store.stored, store.hidden, store.added) if len(layer.facts)]
    *lower_layers, top_layer = layers or [store.stored]
    entry = top_layer.cache.get((__name__, name))
    if entry is None or entry[0] != lower_layers:
        entry = top_layer.cache[__name__, name] = lower_layers, compute(store)
    return cast(T, entry[1])


def _split_added(store: FactStore) -> tuple[FactStore, Facts]:
    """Return `store` without the facts that were added last, or else without all added ones; and those."""
    earlier, latest = store.added.parts or (FactSet(), store.added)
    return replace(store, added=earlier), latest.facts


def _pad_rows(array: Array, row_count: int, value: float) -> Array:
    """Return `array` with rows of `value` appended, if it has fewer than `row_count`."""
    if len(array) >= row_count:
        return array
    return np.concatenate([array, np.full((row_count - len(array), *array.shape[1:]), value, array.dtype)])
