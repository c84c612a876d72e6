"""The model under test, and the synthetic facts and queries that the checks use."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl
from polars.testing import assert_frame_equal

from coldlink.api.entry_points import fit, read
from coldlink.api.predictor import Predictor
from coldlink.datasets import synthetic
from coldlink.graph import Graph
from coldlink.models.base import Abilities, Model

FACT_COUNT = 2_000
NEWCOMER = "Zia Newman"

type FactRow = tuple[str | None, str | None, str | None, date | None]


@dataclass(frozen=True, eq=False)
class ModelCase:
    """One model with its settings. It is fitted on first use, and all checks share that fit."""

    model_class: type[Model[Any]]
    settings: Mapping[str, Any]
    tolerance: float

    @property
    def abilities(self) -> Abilities:
        return self.model_class.abilities

    @cached_property
    def tables(self) -> synthetic.SyntheticTables:
        """The training facts and concepts."""
        return synthetic.generate_tables(FACT_COUNT)

    @cached_property
    def hubs(self) -> list[str]:
        """The two subjects with the most facts."""
        counts = self.tables.facts["subject"].value_counts().sort("count", "subject", descending=True)
        return counts["subject"][:2].to_list()

    @property
    def new_facts(self) -> list[FactRow]:
        return [
            (NEWCOMER, "Make a visit", self.hubs[0], date(2024, 3, 1)),
            ("Abe Newman", "Consult", NEWCOMER, date(2024, 3, 2)),
            (self.hubs[1], "Praise", self.hubs[0], date(2024, 3, 3)),
        ]

    @property
    def new_data(self) -> dict[str, Any]:
        """The `facts` and `concepts` to pass to a predictor. `facts` is None if the model ignores them."""
        concepts = {NEWCOMER: ["Government", "Explorer"], "Only Tags": ["Media"], self.hubs[0]: ["Explorer"]}
        return {"facts": self.new_facts if self.abilities.uses_new_facts else None, "concepts": concepts}

    @property
    def queries(self) -> list[FactRow]:
        """Queries of new and known entities, in both directions, with and without a relation and a time."""
        return [
            (NEWCOMER, "Consult", None, date(2024, 3, 4)),
            (None, "Praise", "Abe Newman", date(2024, 2, 1)),
            ("Only Tags", "Accuse", None, date(2024, 3, 4)),
            ("Nobody At All", "Consult", None, None),
            ("Nobody Else", None, None, None),
            (self.hubs[0], "Consult", None, date(2031, 1, 1)),
            (None, None, self.hubs[1], date(2024, 3, 4)),
        ]

    def fit_predictor(self, graph: Graph) -> Predictor:
        return fit(graph, self.model_class, **{"seed": 1, **self.settings})

    def copy_predictor(self) -> Predictor:
        """Return a predictor of the shared fit, which the caller may modify."""
        return Predictor(self._fitted.graph, self._fitted.model)

    def assert_close(self, actual: pl.DataFrame, expected: pl.DataFrame) -> None:
        """Raise `AssertionError` unless the tables are equal, with floats to within `tolerance`."""
        assert_frame_equal(actual, expected, check_exact=not self.tolerance, abs_tol=self.tolerance)

    @cached_property
    def _fitted(self) -> Predictor:
        return self.fit_predictor(read(self.tables.facts, self.tables.concepts))
