"""`Graph`: a temporal knowledge graph, or a view of one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph.concepts import TIMELESS, Concepts, Memberships
from coldlink.graph.derived import DerivedData
from coldlink.graph.facts import Facts, Links
from coldlink.graph.label_order import LabelOrder
from coldlink.graph.relation_groups import RelationGroup
from coldlink.graph.store import FactStore
from coldlink.graph.time_axis import TimeAxis
from coldlink.graph.titles import Titles
from coldlink.graph.vocabulary import Vocabulary
from coldlink.utils.arrays import Array, find_runs
from coldlink.utils.messages import Parameter

# An overlay is compacted once it exceeds both the minimum and `factor * sqrt(stored size)`. Every change
# costs time in proportion to the overlay, and every compaction to the store; the square root balances them.
_MIN_OVERLAY_TO_COMPACT = 2_000
_FACT_OVERLAY_FACTOR = 16
_ENTITY_OVERLAY_FACTOR = 8


@dataclass(frozen=True, eq=False)
class Split:
    """The three meta sets of the FILT paper. Each lists the links of its unseen entities, support first."""

    name: str
    train: Links
    valid: Links
    test: Links


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An immutable set of facts and concepts, with their labels. `coldlink.read` returns one.

    Methods such as `add_facts`, `mask_facts` and `slice_before` return a cheap *view*, which is a `Graph`
    too. An id means the same in a graph and in all its views.

    A *fact table* has the text columns `subject`, `relation` and `object`, and the float column `time`. A
    *concept table* has the text columns `entity` and `concept`, and the float column `since` if it comes
    from fact rows.

    Attributes:
        axis: The unit, notation and resolution of times.
        entities: The entity labels. `entities[i]` is a label, and `entities.get_ids(labels)` gives ids.
        relations: The labels of the undirected relations.
        facts: The visible facts. `facts.near` reads those of some entities, and `facts.get_visible` all.
        concepts: The concept labels and memberships. `concepts.of` reads those of some entities.
        integer_ids: Whether the user's entity labels are integers, and are returned as such.
        conventions: JSON values with which the `io` layer reads later tables as it read the first.
        split: The meta sets, if the graph is a few-shot benchmark.
        titles: The titles that results show beside labels. `titles.get_text` reads those of some entities.
        query_groups: In the view of one call, the groups of relations that its queries refer to.
    """

    axis: TimeAxis
    entities: Vocabulary = field(default_factory=Vocabulary.empty)
    relations: Vocabulary = field(default_factory=Vocabulary.empty)
    facts: FactStore = field(default_factory=FactStore)
    concepts: Concepts = field(default_factory=Concepts)
    integer_ids: bool = False
    conventions: Mapping[str, Any] = field(default_factory=dict)
    split: Split | None = None
    titles: Titles = field(default_factory=Titles)
    query_groups: tuple[RelationGroup, ...] = ()

    def __post_init__(self) -> None:
        order = LabelOrder(self.entities, self.relations)
        if self.facts.order != order:
            object.__setattr__(self, "facts", replace(self.facts, order=order))

    @classmethod
    def from_tables(cls, facts: pl.DataFrame, concepts: pl.DataFrame | None, axis: TimeAxis) -> Graph:
        """Return a graph of the distinct rows of a fact and a concept table, with the time step inferred."""
        empty_graph, encoded_facts = cls.encode_table(facts, axis)
        return empty_graph.replace_facts(encoded_facts).add_tables(concepts=concepts).compact()

    @classmethod
    def encode_table(cls, facts: pl.DataFrame, axis: TimeAxis) -> tuple[Graph, Facts]:
        """Return a graph with the labels of a fact table but no facts, and the table's rows as ids.

        The caller can then free the table's text before it calls `replace_facts`.
        """
        entity_labels = pl.concat([facts["subject"], facts["object"]], rechunk=False)
        entities, entity_ids = Vocabulary.from_series(entity_labels)
        relations, relation_ids = Vocabulary.from_series(facts["relation"])
        subject_ids, object_ids = np.split(entity_ids, 2)
        encoded_facts = Facts(subject_ids, relation_ids, object_ids, facts["time"].to_numpy())
        return cls(axis, entities, relations), encoded_facts

    def replace_facts(self, facts: Facts) -> Graph:
        """Return a graph with the same labels and only `facts`, with the time step inferred from them."""
        store = FactStore.from_facts(facts)
        distinct_times, _ = find_runs(store.get_visible().time)
        return replace(self, facts=store, axis=self.axis.infer_step(distinct_times))

    def __repr__(self) -> str:
        entity_count = np.count_nonzero(self.degrees)
        relation_count = np.count_nonzero(self.relation_counts)
        return f"<Graph: {len(self.facts):,} facts, {entity_count:,} entities, {relation_count:,} relations>"

    def add_tables(self, facts: pl.DataFrame | None = None, concepts: pl.DataFrame | None = None) -> Graph:
        """Return a view with the rows of a fact and a concept table added. New labels get new ids."""
        view = self
        if facts is not None and len(facts):
            entities = view.entities.add_labels(facts["subject"], facts["object"])
            relations = view.relations.add_labels(facts["relation"])
            view = replace(view, entities=entities, relations=relations)
            new_facts = view.encode_facts(facts)
            if (revised := view.concepts.revise_for_facts(self.facts, new_facts)) is not view.concepts:
                view = replace(view, concepts=revised)
            view = view.add_facts(new_facts)
        if concepts is not None and len(concepts):
            view = view.add_entities(concepts["entity"])
            concept_labels = view.concepts.labels.add_labels(concepts["concept"])
            memberships = view._encode_concepts(concepts, concept_labels)
            view = replace(view, concepts=view.concepts.add_memberships(memberships, concept_labels))
        return view

    def remove_tables(self, facts: pl.DataFrame | None = None, concepts: pl.DataFrame | None = None) -> Graph:
        """Return a view without the rows of a fact and a concept table. Unknown rows are ignored."""
        view = self if facts is None else self.mask_facts(self.encode_facts(facts))
        if concepts is not None:
            memberships = self._encode_concepts(concepts, self.concepts.labels)
            has_known_labels = (memberships.entity >= 0) & (memberships.concept >= 0)
            view = replace(view, concepts=view.concepts.remove_memberships(memberships[has_known_labels]))
        return view

    def add_entities(self, entities: pl.Series) -> Graph:
        """Return a view in which each label of `entities` has an id, even if it has no fact."""
        vocabulary = self.entities.add_labels(entities)
        return self if vocabulary is self.entities else replace(self, entities=vocabulary)

    def assign_titles(self, table: pl.DataFrame) -> Graph:
        """Return a view in which each distinct `entity` of `table` has its `title`, which may be null."""
        view = self.add_entities(table["entity"])
        entity_ids = view.entities.get_ids(table["entity"])
        return replace(view, titles=view.titles.assign_text(entity_ids, table["title"]))

    def merge_titles(self, aliases: Mapping[str, str]) -> Graph:
        """Return a view with the title of each alias moved to its canonical name, unless that has one."""
        if not self.titles:
            return self
        table = self.decode_titles()
        is_alias = table["entity"].is_in(list(aliases))
        moved = table.filter(is_alias).sort("entity")
        view = replace(self, titles=self.titles.erase_text(self.entities.get_ids(moved["entity"])))
        moved = moved.with_columns(pl.col("entity").replace(dict(aliases)))
        moved = moved.unique("entity", keep="first", maintain_order=True)
        return view.assign_titles(moved.join(table, on="entity", how="anti"))

    def add_facts(self, facts: Facts) -> Graph:
        """Return a view that also has `facts`, whose ids must exist in this graph."""
        return replace(self, facts=self.facts.add_facts(facts))

    def mask_facts(self, facts: Facts) -> Graph:
        """Return a view without `facts`. Those with an id of -1, for an unknown label, are ignored."""
        has_known_labels = (facts.subject >= 0) & (facts.relation >= 0) & (facts.object >= 0)
        return replace(self, facts=self.facts.mask_facts(facts[has_known_labels]))

    def revise_time_step(self) -> Graph:
        """Return this view with the time step that its visible facts would give a new graph."""
        axis = self.axis.revise_step(self.facts)
        return self if axis == self.axis else replace(self, axis=axis)

    def slice_before(self, time: float) -> Graph:
        """Return a view of the facts strictly before `time`, without the concepts that later ones stated."""
        return replace(self, facts=self.facts.slice_before(time), concepts=self.concepts.slice_before(time))

    def compact(self) -> Graph:
        """Return this view with the same ids, no overlay, and no copy of the facts that are not visible."""
        return replace(
            self,
            entities=self.entities.compact(),
            relations=self.relations.compact(),
            facts=self.facts.compact(),
            concepts=self.concepts.compact(),
        )

    def compact_if_needed(self) -> Graph:
        """Return this view, with its facts and its entities each compacted if their overlay is large."""
        view = self
        if _should_compact(self.facts.overlay_size, len(self.facts), _FACT_OVERLAY_FACTOR):
            view = replace(view, facts=view.facts.compact())
        stored_entity_count = len(self.entities.stored)
        entity_overlay_size = len(self.entities) - stored_entity_count + len(self.concepts.revised)
        if _should_compact(entity_overlay_size, stored_entity_count, _ENTITY_OVERLAY_FACTOR):
            return replace(view, entities=view.entities.compact(), concepts=view.concepts.compact())
        entities = view.entities.merge_added()
        if (concept_labels := view.concepts.labels.merge_added()) is not view.concepts.labels:
            view = replace(view, concepts=replace(view.concepts, labels=concept_labels))
        return view if entities is view.entities else replace(view, entities=entities)

    @cached_property
    def cache(self) -> dict[object, Any]:
        """Data that other layers derive from this very view, and that is freed with it. It is not pickled."""
        return {}

    @property
    def attribute_data(self) -> DerivedData:
        """Data that is derived from both the stored entity labels and the stored memberships."""
        data_by_memberships = self.entities.stored_cache.setdefault(__name__, WeakKeyDictionary())
        return cast(DerivedData, data_by_memberships.setdefault(self.concepts.stored, DerivedData()))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cache"}

    @cached_property
    def degrees(self) -> Array:
        """The number of visible facts of each entity. A self-loop counts twice.

        Returns:
            An int64 array of shape [entities], indexed by id. It is cached, and must not be modified.
        """
        return self.facts.compute_degrees(len(self.entities))

    @cached_property
    def log_degree_shares(self) -> Array:
        """The logarithm of each entity's share of all links, smoothed so that it is finite."""
        shares = (self.degrees.astype(np.float32) + 0.5) / (2 * len(self.facts) + 1)
        return np.log(shares).astype(np.float64)

    @cached_property
    def relation_counts(self) -> Array:
        """The number of visible facts of each undirected relation."""
        return self.facts.count_per_relation(len(self.relations))

    @cached_property
    def now(self) -> float:
        """The step of the latest fact: see `TimeAxis.infer_now`. Raises `ColdlinkError` if there is none."""
        if not len(self.facts):
            raise ColdlinkError(
                t"The graph has no facts to infer the current time from: specify {Parameter('time')}."
            )
        return self.axis.infer_now(*self.facts.count_per_step(self.axis))

    def encode_facts(self, facts: pl.DataFrame) -> Facts:
        """Return the rows of a fact table as ids, with -1 for an unknown label."""
        return Facts(
            self.entities.get_ids(facts["subject"]),
            self.relations.get_ids(facts["relation"]),
            self.entities.get_ids(facts["object"]),
            facts["time"].to_numpy(writable=True),
        )

    def decode_facts(self, facts: Facts) -> pl.DataFrame:
        """Return `facts` as a fact table."""
        return pl.DataFrame(
            {
                "subject": self.entities.text.gather(facts.subject),
                "relation": self.relations.text.gather(facts.relation),
                "object": self.entities.text.gather(facts.object),
                "time": facts.time,
            }
        )

    def decode_concepts(self) -> pl.DataFrame:
        """Return all memberships as a concept table."""
        memberships = self.concepts.get_memberships()
        return pl.DataFrame(
            {
                "entity": self.entities.text.gather(memberships.entity),
                "concept": self.concepts.labels.text.gather(memberships.concept),
                "since": memberships.since,
            }
        )

    def decode_titles(self) -> pl.DataFrame:
        """Return the columns `entity` and `title`, with a row for each entity that has a title."""
        entity_ids = np.flatnonzero(self.titles.text.is_not_null().to_numpy())
        return pl.DataFrame(
            {"entity": self.entities.text.gather(entity_ids), "title": self.titles.text.drop_nulls()}
        )

    def _encode_concepts(self, table: pl.DataFrame, concept_labels: Vocabulary) -> Memberships:
        since = table["since"].to_numpy() if "since" in table.columns else np.full(len(table), TIMELESS)
        entity_ids = self.entities.get_ids(table["entity"])
        return Memberships(entity_ids, concept_labels.get_ids(table["concept"]), since)


def _should_compact(overlay_size: int, stored_size: int, factor: int) -> bool:
    return overlay_size > max(_MIN_OVERLAY_TO_COMPACT, factor * stored_size**0.5)
