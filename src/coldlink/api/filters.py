"""The `candidates`, `new`, `among` and `having` filters of `predict`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, get_args
from unicodedata import normalize

import numpy as np
import polars as pl

from coldlink import io
from coldlink.api.candidates import extend_side_mask, mark_unseen_entities
from coldlink.api.names import (
    build_concept_error,
    check_additional_names,
    check_entities,
    resolve_concepts,
    resolve_entities,
)
from coldlink.api.snapshot import Snapshot
from coldlink.api.types import Label, Labels, NoveltyFilter
from coldlink.exceptions import ColdlinkError, attribute_errors_to
from coldlink.graph import Candidates, Graph, Queries
from coldlink.graph.facts import Novelty
from coldlink.graph.relations import is_inverse
from coldlink.io.parsing.conventions import SIDES
from coldlink.io.parsing.sides import get_implicit_types, move_untyped_concepts, split_type
from coldlink.io.readers.concepts import match_attribute_values
from coldlink.task.answer_sides import iter_side_queries
from coldlink.utils.arrays import Array
from coldlink.utils.logging import warn
from coldlink.utils.messages import Parameter
from coldlink.utils.scalars import is_collection
from coldlink.utils.validation import require_choice


class FilterArguments(NamedTuple):
    """The arguments of `Predictor.predict` that restrict its answers."""

    candidates: Candidates
    new: NoveltyFilter | None
    among: Labels | None
    having: Labels | None
    strict: bool = False


@dataclass(frozen=True, eq=False)
class AnswerFilter:
    """The restrictions on the entities that a call returns as answers."""

    candidates: Candidates
    new: Novelty | None
    is_allowed: Array | None
    """[entities]: whether it passes `among` and `having`, and is no likely misspelling. None allows all."""
    named_entities: Array | None
    """The ids of `among`, which are ranked with or without a fact, in place of `candidates`."""
    created_entities: Array
    """The ids of the query entities that only this call knows."""

    def depends_on_cutoff(self, view: Graph, cutoff_time: float) -> bool:
        """Return whether an entity that has no fact before `cutoff_time` may be an answer."""
        if self.named_entities is None:
            return self.candidates != "seen"
        return not view.facts.slice_before(cutoff_time).count_links(self.named_entities).all()

    def iter_query_groups(
        self, view: Graph, queries: Queries, cutoff_times: Array | None = None
    ) -> Iterator[tuple[Array, Queries]]:
        """Yield the indices of groups of `queries`, and their queries with `candidates`, `allowed` and `new`.

        Unless its `candidates` is "seen", a group's `allowed` marks exactly its candidates. `cutoff_times`
        may be given only if `depends_on_cutoff` is false for all of them.
        """
        queries = replace(queries, new=self.new)
        if self.named_entities is not None:
            candidates: Candidates = "all" if self.depends_on_cutoff(view, np.inf) else "seen"
            queries = replace(queries, candidates=candidates, allowed=self.is_allowed)
            # In a two-sided graph, a name is allowed on both sides, and each query selects one of them.
            is_two_sided = bool(get_implicit_types(view))
            yield from (
                iter_side_queries(view, queries) if is_two_sided else [(np.arange(len(queries)), queries)]
            )
        elif self.candidates == "seen":
            yield from iter_side_queries(view, replace(queries, allowed=self.is_allowed), cutoff_times)
        else:
            is_candidate = self._mark_candidates(view)
            for rows, group in iter_side_queries(view, queries):
                allowed = is_candidate
                if group.allowed is not None:
                    allowed = allowed & extend_side_mask(view, group.allowed)
                yield rows, replace(group, candidates=self.candidates, allowed=allowed)

    def _mark_candidates(self, view: Graph) -> Array:
        is_candidate = mark_unseen_entities(view)
        is_candidate[self.created_entities] = False
        if self.candidates == "all":
            is_candidate |= view.degrees > 0
        return is_candidate if self.is_allowed is None else is_candidate & self.is_allowed


def build_answer_filter(
    snapshot: Snapshot, view: Graph, queries: Queries, arguments: FilterArguments
) -> tuple[Graph, AnswerFilter]:
    """Validate `arguments`, and return a view that has every entity of `among`, and the call's filter."""
    require_choice("candidates", arguments.candidates, get_args(Candidates.__value__))
    require_choice("new", arguments.new, (None, "relation", "pair"))
    new: Novelty | None = arguments.new
    if new is None and arguments.among is None and not snapshot.model.may_repeat_pairs():
        new = "direction"
    named_ids = allowed_ids = is_allowed = None
    if arguments.among is not None:
        with attribute_errors_to("among"):
            view, named_ids = _add_named_entities(view, queries, arguments.among, arguments.strict)
        allowed_ids = named_ids
    if arguments.having is not None:
        holder_ids = find_entities_by_concept(view, arguments.having, arguments.strict)
        allowed_ids = holder_ids if named_ids is None else np.intersect1d(named_ids, holder_ids)
    if allowed_ids is not None:
        is_allowed = np.zeros(len(view.entities), bool)
        is_allowed[allowed_ids] = True
    requested_ids = queries.entity if named_ids is None else np.append(queries.entity, named_ids)
    misspelled_ids = check_additional_names(snapshot.graph, view, requested_ids, arguments.strict)
    if len(misspelled_ids):
        is_allowed = np.ones(len(view.entities), bool) if is_allowed is None else is_allowed
        is_allowed[misspelled_ids] = False
    created_ids = queries.entity[queries.entity >= len(snapshot.graph.entities)]
    answer_filter = AnswerFilter(arguments.candidates, new, is_allowed, named_ids, created_ids)
    if not snapshot.model.abilities.ranks_unseen and answer_filter.depends_on_cutoff(view, np.inf):
        warn("This model cannot rank entities that have no fact, so it lists them last, by name.")
    return view, answer_filter


def _add_named_entities(view: Graph, queries: Queries, among: Labels, strict: bool) -> tuple[Graph, Array]:
    """Return a view that has the labels of `among`, and their ids. Warn if some are unknown."""
    names = _to_label_list("among", among)
    if types := get_implicit_types(view):
        labels = _read_side_labels(view, queries, names, types)
    else:
        labels = io.read_labels(names, view)
    if not strict:
        labels = resolve_entities(view, labels.to_frame("entity"), ["entity"], "among")["entity"]
    view = move_untyped_concepts(view.add_entities(labels), labels)
    entity_ids = view.entities.get_ids(labels)
    if unknown_count := min(check_entities(view, entity_ids, "among", strict), len(names)):
        warn(t"{unknown_count:,} of the {len(names):,} entities in {Parameter('among')} are unknown.")
    return view, entity_ids


def _read_side_labels(view: Graph, queries: Queries, names: list[Label], types: tuple[str, ...]) -> pl.Series:
    """Return `names` as labels of the answers' sides, without those that belong to the other side alone.

    A number belongs to no side, unless the queries ask for both.
    """
    side_labels = [io.read_labels(names, view, side) for side in SIDES]
    is_known = [view.entities.get_ids(labels) >= 0 for labels in side_labels]
    side_indices = np.unique(~is_inverse(queries.relation)).astype(int)
    parts = [pl.Series(dtype=pl.String)]
    for index in side_indices:
        is_kept = is_known[index] | ~is_known[1 - index]
        if len(side_indices) == 1:
            is_kept |= np.array(
                [split_type(label, types)[1].isdecimal() for label in side_labels[index]], bool
            )
        parts.append(side_labels[index].filter(is_kept))
    return pl.concat(parts)


def find_entities_by_concept(view: Graph, having: Labels, strict: bool = False) -> Array:
    """Return the ids of the entities with at least one of the concepts, possibly with duplicates."""
    labels = [normalize("NFC", str(label)) for label in _to_label_list("having", having)]
    concept_ids = view.concepts.labels.get_ids(labels)
    if unknown_labels := list(compress(labels, concept_ids < 0)):
        matches = match_attribute_values(pl.Series(unknown_labels), view)
        concepts = pl.DataFrame({"concept": unknown_labels}).filter(
            ~pl.col("concept").is_in(matches["value"].implode())
        )
        concepts = concepts if strict else resolve_concepts(view, concepts, "having")
        resolved_ids = view.concepts.labels.get_ids(concepts["concept"])
        if (resolved_ids < 0).any():
            raise build_concept_error(view, concepts["concept"][int(resolved_ids.argmin())], "having")
        concept_ids = np.concatenate(
            [concept_ids, resolved_ids, view.concepts.labels.get_ids(matches["concept"])]
        )
    memberships = view.concepts.get_memberships()
    return memberships.entity[np.isin(memberships.concept, concept_ids)]


def _to_label_list(name: str, labels: Any) -> list[Label]:
    """Return the value of the parameter `name`, which is one label or a flat collection, as a list."""
    label_list = list(labels) if is_collection(labels) else [labels]
    if any(map(is_collection, label_list)):
        raise ColdlinkError(t"{Parameter(name)} must be a flat list of labels, not a nested one.", name)
    return label_list
