"""The interface that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from coldlink.graph import Facts, Graph, Links, Queries
from coldlink.task.cutoffs import PastScores, score_links_on_views, score_on_views
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.pairs import iter_masked_views
from coldlink.task.scores import Scores, iter_row_slices
from coldlink.utils.arrays import Array
from coldlink.utils.validation import reject_unknown_names


@dataclass(frozen=True)
class Settings:
    """The hyperparameters that all models have. A subclass adds fields with JSON-serializable values."""

    seed: int = 0
    names: bool = True
    """Whether the model may use the tokens of entity names. Most models never read them."""


@dataclass(frozen=True)
class Abilities:
    """The optional capabilities of a model. A call that needs a missing one raises `ColdlinkError`."""

    uses_new_facts: bool = False
    """Facts added after fitting change its scores."""
    uses_new_relations: bool = False
    """It can score a relation that was added after fitting."""
    keeps_to_past: bool = False
    """Given a view with a cutoff time, it reads no fact at or after that time."""
    probabilities: bool = False
    """Its scores are log probabilities."""
    explains: bool = False
    """It implements `Model.explain`."""
    link_probabilities: bool = False
    """It implements `Model.predict_link_probability`."""
    ranks_unseen: bool = False
    """It lists entities without a visible fact if `Queries.candidates` allows them."""


class BenchmarkContext(NamedTuple):
    """The benchmark run that a preset is resolved for. Only a `paper` preset may depend on `dataset`."""

    dataset: str
    shots: int

    @property
    def published_name(self) -> str:
        """ICEWS14, ICEWS18 or ICEWS0515 for the paper's data sets, for any spelling of the directory name."""
        return self.dataset.upper().replace("-", "").removesuffix("OOG")


class State(NamedTuple):
    """The serializable state of a fitted model, without its graph."""

    meta: dict[str, Any]
    """JSON-serializable values."""
    arrays: dict[str, Array]


class Explanation(NamedTuple):
    """The contribution of one kind of evidence to the score of one link."""

    kind: str
    weight: float
    """The decrease of the score when this kind of evidence is removed."""
    facts: Facts
    """The visible facts of this kind that contributed most."""
    description: str


class Model[S: Settings](ABC):
    """The base class of all models. A subclass implements `fit`, `score`, `state` and `from_state`.

    Ids are the same in the training graph and in every later view. A view may add entities, relations and
    concepts, and the training graph may have labels without a fact.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    abilities: ClassVar[Abilities] = Abilities()
    presets: ClassVar[tuple[str, ...]] = ("default",)
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = frozendict()
    """For some settings, the values that `coldlink.tune` tries."""

    @classmethod
    def get_preset(cls, name: str, context: BenchmarkContext | None) -> dict[str, Any]:
        """Return the settings in which the preset `name` differs from the defaults of `settings_type`."""
        return {}

    @classmethod
    def build_settings(
        cls, preset: str = "default", context: BenchmarkContext | None = None, **overrides: Any
    ) -> S:
        """Return the settings of `preset`, with `overrides` applied.

        Raises:
            ColdlinkError: The preset or a setting is unknown, or a value is invalid.
        """
        reject_unknown_names([preset], cls.presets, cls.__name__, "preset")
        setting_names = [field.name for field in fields(cls.settings_type)]
        reject_unknown_names(overrides, setting_names, cls.__name__, "setting")
        return cast(S, cls.settings_type(**(cls.get_preset(preset, context) | overrides)))

    @classmethod
    @abstractmethod
    def fit(cls, graph: Graph, settings: S, validation: EvaluationSet | None = None) -> Self:
        """Train a model.

        Args:
            graph: The training facts and concepts.
            settings: An instance of `settings_type`.
            validation: Held-out queries for selecting a checkpoint, with `validation.mrr(model.score)`.
                If it is None, a model that needs them holds out its own.

        Returns:
            The fitted model.

        Raises:
            ColdlinkError: `graph` has too few facts to train on.
        """

    @classmethod
    def fit_on_device(
        cls, graph: Graph, settings: S, validation: EvaluationSet | None, device: str | None
    ) -> Self:
        """As `fit`, on a PyTorch `device` such as "cuda:1". A model that has no use for a GPU ignores it."""
        return cls.fit(graph, settings, validation)

    @classmethod
    def from_pretrained(cls, graph: Graph, settings: S) -> Self | None:
        """Return a model for `graph` with pretrained weights, or None if the package ships none."""
        return None

    @abstractmethod
    def score(self, view: Graph, queries: Queries) -> Iterator[Scores]:
        """Score the candidate answers of each query. A query's scores must not depend on the other queries.

        Args:
            view: The facts and concepts that the model may read.
            queries: Arrays of `entity`, directed `relation` and `time`. A negative relation means any.

        Yields:
            The scores of consecutive blocks of `queries`.
        """

    def score_before(self, view: Graph, queries: Queries, cutoff_times: Array) -> Iterator[PastScores]:
        """Score each query as `score` does on `view.slice_before` its own cutoff time.

        This builds a view for each distinct cutoff time. A model overrides it only to be faster.

        Args:
            view: The facts and concepts, including those after the cutoff times.
            queries: As for `score`.
            cutoff_times: A time for each query, in ascending order.

        Yields:
            The scores of consecutive blocks of `queries`.
        """
        copy_facts = not self.abilities.keeps_to_past
        return score_on_views(self.score, view, queries, cutoff_times, copy_facts=copy_facts)

    @abstractmethod
    def state(self) -> State:
        """Return everything that `from_state` needs to rebuild this model."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """Return the model that `state` was taken from."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle a model as its state, to send it to cluster workers."""
        return self.from_state, (self.state(),)

    def recount_statistics(self, view: Graph) -> Self:
        """Return a model with these weights, and with any statistics of facts counted from `view` alone."""
        return self

    def count_parameters(self) -> int:
        """Return the number of learned scalars."""
        return sum(array.size for array in self.state().arrays.values() if array.dtype.kind == "f")

    def may_repeat_pairs(self) -> bool:
        """Return whether an entity may link again with one that it already has in the same direction.

        If not, `predict` omits those entities, unless the call has `new` or `among`.
        """
        return True

    def score_links(self, view: Graph, links: Links) -> Array:
        """Return the score of each link, with every fact between its two entities at its time masked."""
        if not self.abilities.uses_new_facts:
            return self.score_absent_links(view, links)
        scores = np.empty(len(links))
        for masked_view, rows in iter_masked_views(view, links):
            scores[rows] = self.score_absent_links(masked_view, links[rows])
        return scores

    def score_links_before(self, view: Graph, links: Links) -> Array:
        """Return the score of each of `links`, which are in time order, from the facts before its time.

        This builds a view for each distinct time. A model overrides it only to be faster.
        """
        return score_links_on_views(self.score_links, view, links)

    def score_absent_links(self, view: Graph, links: Links) -> Array:
        """Return the scores of links that need no masking, including those outside the model's shortlist."""
        blocks = iter_row_slices(self.score(view, links.to_queries()))
        link_scores = [scores.get_entity_scores(links.other[rows]) for rows, scores in blocks]
        return np.concatenate([np.empty(0), *link_scores])

    def explain(self, view: Graph, links: Links) -> list[list[Explanation]]:
        """Return the largest contributions to each link's score. Requires `abilities.explains`."""
        raise NotImplementedError

    def predict_link_probability(self, view: Graph, links: Links, scores: Array, within: float) -> Array:
        """Return the probability that each link occurs in the window of length `within` from its time.

        `scores` holds the links' scores. Requires `abilities.link_probabilities`.
        """
        raise NotImplementedError


type ModelSpecifier = str | type[Model[Any]]
"""A registered model name or a `Model` subclass."""
