"""The base class of the baselines that select their settings on the latest training facts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from coldlink.graph import Facts, Graph, Links
from coldlink.graph.relations import is_inverse
from coldlink.graph.time_axis import MAX_TIME
from coldlink.models.base import Abilities, Model, Settings, State
from coldlink.task.evaluator import EvaluationSet, rank_answers
from coldlink.task.filters import TrueAnswerFilter
from coldlink.utils.arrays import Array

DIRECTION_NAMES = ("forward", "inverse")

_VALIDATION_FRACTION = 0.15
_MAX_VALIDATION_STEPS = 16
_MAX_FACTS_PER_STEP = 100


class Direction[S: Settings](NamedTuple):
    """What a model has fitted for the queries of subjects (forward) or of objects (inverse)."""

    settings: S
    """The user's settings, with a selected value in place of each None."""
    arrays: dict[str, Array]


class _ValidationStep(NamedTuple):
    view: Graph
    """The facts before the step."""
    links: Links
    answer_filter: TrueAnswerFilter


@dataclass(frozen=True, eq=False)
class SelfTuningModel[S: Settings](Model[S]):
    """A model whose `fit` selects each setting that is None, separately for the two query directions."""

    abilities = Abilities(uses_new_facts=True, uses_new_relations=True, keeps_to_past=True)
    candidate_values: ClassVar[Mapping[str, Sequence[Any]]]
    """The values that `fit` tries, in this order. The first is the default, and wins a tie."""

    directions: tuple[Direction[S], ...]
    """The forward direction and the inverse one."""
    last_training_time: float

    @classmethod
    def fit(cls, graph: Graph, settings: S, validation: EvaluationSet | None = None) -> Self:
        selected_settings = cls.select_settings(graph, settings)
        # The two directions share work through the cache of this copy, which is then freed.
        view = replace(graph)
        directions = (
            Direction(direction_settings, cls.fit_arrays(view, direction_settings, bool(inverse)))
            for inverse, direction_settings in enumerate(selected_settings)
        )
        last_time = graph.facts.get_time_range()[1] if len(graph.facts) else -float(MAX_TIME)
        return cls(tuple(directions), last_time)

    @classmethod
    def fit_arrays(cls, view: Graph, settings: S, inverse: bool) -> dict[str, Array]:
        """Return the learned arrays of one direction. `view` is temporary, so its cache may hold them."""
        return {}

    def get_direction(self, view: Graph, inverse: bool) -> Direction[S]:
        """Return one direction, fitted again on `view` if its cutoff time excludes a training fact."""
        direction = self.directions[inverse]
        if view.facts.cutoff_time > self.last_training_time:
            return direction
        if (key := (self, inverse)) not in view.cache:
            view.cache[key] = self.fit_arrays(replace(view), direction.settings, inverse)
        return direction._replace(arrays=view.cache[key])

    def state(self) -> State:
        named_directions = list(zip(DIRECTION_NAMES, self.directions, strict=True))
        settings = {name: asdict(direction.settings) for name, direction in named_directions}
        return State(
            meta={**settings, "last_training_time": self.last_training_time},
            arrays={
                f"{name}.{key}": array
                for name, direction in named_directions
                for key, array in direction.arrays.items()
            },
        )

    @classmethod
    def from_state(cls, state: State) -> Self:
        def read_direction(name: str) -> Direction[S]:
            keys = [key for key in state.arrays if key.startswith(f"{name}.")]
            arrays = {key.removeprefix(f"{name}."): state.arrays[key] for key in keys}
            return Direction(cls.build_settings(**state.meta[name]), arrays)

        return cls(tuple(map(read_direction, DIRECTION_NAMES)), state.meta["last_training_time"])

    @classmethod
    def select_settings(cls, graph: Graph, settings: S) -> list[S]:
        """Return `settings` for each direction, with each None replaced by the value of the highest MRR."""
        steps = _build_validation_steps(graph, settings.seed)
        return [
            cls.search_settings(settings, partial(cls._compute_validation_mrr, steps, inverse))
            if steps
            else cls.fill_defaults(settings)
            for inverse in (False, True)
        ]

    @classmethod
    def fill_defaults(cls, settings: S) -> S:
        """Return `settings` with the first candidate value in place of each None."""
        names = [name for name in cls.candidate_values if getattr(settings, name) is None]
        return replace(settings, **{name: cls.candidate_values[name][0] for name in names})

    @classmethod
    def search_settings(
        cls, settings: S, evaluate: Callable[[S], float], revisited_names: Sequence[str] = ()
    ) -> S:
        """Replace each None by coordinate ascent on `evaluate`: all settings, and then `revisited_names`."""
        names = [
            name for name in (*cls.candidate_values, *revisited_names) if getattr(settings, name) is None
        ]
        settings, evaluate_once = cls.fill_defaults(settings), cache(evaluate)
        for name in names:
            candidates = [replace(settings, **{name: value}) for value in cls.candidate_values[name]]
            settings = max(candidates, key=evaluate_once)
        return settings

    @classmethod
    def _compute_validation_mrr(cls, steps: list[_ValidationStep], inverse: bool, settings: S) -> float:
        """Fit one direction on the facts before the first step, and return its MRR over all `steps`."""
        direction = Direction(settings, cls.fit_arrays(steps[0].view, settings, inverse))
        model = cls((direction, direction), last_training_time=-np.inf)
        ranks = []
        for view, links, answer_filter in steps:
            direction_links = links[is_inverse(links.relation) == inverse]
            relation_mask = np.ones(len(view.relations), bool)
            ranks.append(rank_answers(model.score, view, direction_links, [answer_filter], relation_mask)[0])
        return float(np.mean(1 / np.concatenate(ranks)))


def compute_ages(view: Graph, times: Array) -> Array:
    """Return the number of steps from each of `times`, those of visible facts, to the latest step."""
    return np.maximum(view.now - times, 0) / view.axis.step if len(times) else times


def select_validation_facts(graph: Graph) -> Facts:
    """Return the latest facts of `graph`, without any in its first step, which has no earlier fact."""
    facts = graph.facts.get_visible()
    latest_facts = facts[int((1 - _VALIDATION_FRACTION) * len(facts)) :]
    return latest_facts[
        graph.axis.floor_to_step(latest_facts.time) > graph.axis.floor_to_step(facts.time[:1])
    ]


def _build_validation_steps(graph: Graph, seed: int) -> list[_ValidationStep]:
    """Return a sample of the steps of the latest facts. It is empty if all facts are in one step."""
    facts = graph.facts.get_visible()
    fact_steps = graph.axis.floor_to_step(facts.time)
    latest_steps = graph.axis.floor_to_step(select_validation_facts(graph).time)
    stride = len(latest_steps) // _MAX_VALIDATION_STEPS + 1
    rng = np.random.default_rng(seed)
    steps = []
    for step in np.unique(latest_steps[::stride]):
        step_facts = facts[fact_steps == step]
        links = step_facts[rng.permutation(len(step_facts))[:_MAX_FACTS_PER_STEP]].to_links()
        answer_filter = TrueAnswerFilter(step_facts, time_aware=True)
        steps.append(_ValidationStep(graph.slice_before(step), links, answer_filter))
    return steps
