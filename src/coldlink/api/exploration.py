"""The methods of `Predictor` that list entities and facts."""

import copy
from typing import Unpack

import polars as pl

from coldlink.api.anomalies import DEFAULT_LIMIT, DEFAULT_MIN_FACTS, AnomalySearch, find_anomalies
from coldlink.api.newcomers import predict_newcomer_links
from coldlink.api.prediction import PredictionMethods
from coldlink.api.search import list_latest_facts, search_entities
from coldlink.api.types import Label, Labels, NewcomerOptions, TimeValue


class ExplorationMethods(PredictionMethods):
    """A base class of `Predictor`."""

    def newcomers(self, since: TimeValue | None = None, **options: Unpack[NewcomerOptions]) -> pl.DataFrame:
        """List the entities first seen recently, newest first, and predict their next links.

        Args:
            since: The earliest first-seen time. The default covers the last seven time steps up to `now`.
            **options: The keyword arguments of `coldlink.newcomers`.

        Returns:
            A row for each link, with the columns that `coldlink.newcomers` describes.

        Raises:
            ColdlinkError: The graph has no facts, an option is unknown or invalid, or the model lacks a
                requested ability.
        """
        predictor = copy.copy(self)  # A concurrent edit does not affect the copy.
        return predict_newcomer_links(predictor.snapshot, predictor.predict, since, options)

    def anomalies(
        self,
        since: TimeValue | None = None,
        limit: int | None = DEFAULT_LIMIT,
        *,
        until: TimeValue | None = None,
        relation: Labels | None = None,
        among: Labels | None = None,
        having: Labels | None = None,
        min_facts: int = DEFAULT_MIN_FACTS,
        offset: int = 0,
    ) -> pl.DataFrame:
        """Rank recent facts by how unexpected they were, given only the facts of earlier time steps.

        Args:
            since: The earliest time of a fact. The default covers the latest step with facts up to `now`.
            limit: The maximum number of rows, or None for all.
            until: Facts at or after this time are excluded.
            relation: Rank only the facts of this relation or group, or of one of several.
            among: Rank only the facts in which one of these entities takes part.
            having: Rank only the facts in which an entity with one of these concepts takes part.
            min_facts: The number of facts that a fact's subject and object must each have in earlier steps.
            offset: The number of rows to skip, for paging.

        Returns:
            A row for the least expected fact of each pair of entities and step: `rank`, the fact, `surprise`,
            the `probability` of its object, the likeliest object as `expected` with `expected_probability`,
            and the numbers of earlier facts, `subject_facts` and `object_facts`.

        Raises:
            ColdlinkError: The graph has no facts, an argument is invalid, or the model gives no probabilities
                or cannot keep to the past.
        """
        search = AnomalySearch(since, limit, until, relation, among, having, min_facts, offset)
        anomalies, _ = find_anomalies(self.snapshot, search)
        return anomalies

    def search(self, text: Label, limit: int = 10) -> pl.DataFrame:
        """Find the entities whose label or title contains every word of `text`, or else similar ones.

        Args:
            text: Words or parts of words, in any order and case, with or without accents.
            limit: The maximum number of rows.

        Returns:
            The columns `entity` and `facts` (a count): an exact match first, then by decreasing count.
            If the graph has titles, they are in `entity_title`.

        Raises:
            ColdlinkError: `limit` is not a positive integer.
        """
        return search_entities(self.snapshot.graph, text, limit)

    def facts_of(self, entity: Label, limit: int = 100) -> pl.DataFrame:
        """Return the latest facts of an entity.

        Args:
            entity: The entity's label, or an alias.
            limit: The maximum number of rows.

        Returns:
            The columns `subject`, `relation`, `object` and `time`, with the latest fact first.

        Raises:
            ColdlinkError: `entity` is unknown, or `limit` is not a positive integer.
        """
        return list_latest_facts(self.snapshot.graph, entity, limit)
