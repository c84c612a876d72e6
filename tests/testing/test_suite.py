"""Each check of the contract suite fails for a model with the fault that it looks for."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from graph_builders import build_graph

import coldlink
from coldlink import ColdlinkError
from coldlink.models.base import Abilities, State
from coldlink.models.baselines.popularity import Popularity
from coldlink.task.scores import Lists, Scores
from coldlink.testing import check_model, checks, list_checks


class DegreeModel(Popularity):
    """A correct model. Each subclass has one fault."""

    def compute_matrix(self, view, queries):
        return np.tile(view.degrees.astype(float), (len(queries), 1))

    def score(self, view, queries):
        yield Scores.dense(view, self.compute_matrix(view, queries))


class NanWithoutRelation(DegreeModel):
    def compute_matrix(self, view, queries):
        return np.where(queries.relation[:, None] < 0, np.nan, view.degrees)


class ListsEveryLabel(DegreeModel):
    def score(self, view, queries):
        matrix = self.compute_matrix(view, queries)
        listed = Lists.from_pairs(*np.nonzero(matrix >= 0), len(queries))
        yield Scores(listed, matrix.ravel(), np.full(len(queries), -1.0), np.zeros(len(view.entities)))


class HighFloor(Popularity):
    def score(self, view, queries):
        return (replace(scores, floor=scores.floor + 9) for scores in super().score(view, queries))


class NormalizesOverBatch(DegreeModel):
    def compute_matrix(self, view, queries):
        return super().compute_matrix(view, queries) / len(queries)


class UnseededFit(DegreeModel):
    def __init__(self, weight):
        self.weight = weight

    @classmethod
    def fit(cls, graph, settings, validation=None):
        return cls(2 + np.random.default_rng().random())

    def compute_matrix(self, view, queries):
        return self.weight * super().compute_matrix(view, queries)


class LosesWeight(UnseededFit):
    def state(self):
        return State({}, {})

    @classmethod
    def from_state(cls, state):
        return cls(1)


class ReadsIds(DegreeModel):
    def compute_matrix(self, view, queries):
        return super().compute_matrix(view, queries) + np.arange(len(view.entities))


class RemembersViews(DegreeModel):
    max_fact_count = 0

    def compute_matrix(self, view, queries):
        self.max_fact_count = max(self.max_fact_count, len(view.facts))
        return super().compute_matrix(view, queries) + self.max_fact_count


class UnseededScores(DegreeModel):
    def compute_matrix(self, view, queries):
        return np.random.default_rng().random((len(queries), len(view.entities)))


class ShiftsLinkScores(DegreeModel):
    def score_links(self, view, links):
        return super().score_links(view, links) + 1


class MasksNothing(DegreeModel):
    def score_links(self, view, links):
        return self.score_absent_links(view, links)


class MasksOnlyTheFact(DegreeModel):
    def score_links(self, view, links):
        return self.score_absent_links(view.mask_facts(links[links.relation >= 0].to_facts()), links)


class IgnoresCutoff(DegreeModel):
    def compute_matrix(self, view, queries):
        return super().compute_matrix(replace(view, facts=replace(view.facts, cutoff_time=np.inf)), queries)


class ClaimsProbabilities(DegreeModel):
    abilities = Abilities(uses_new_facts=True, probabilities=True)


FAULTY_MODELS = {
    checks.check_finite_scores: NanWithoutRelation,
    checks.check_candidates: ListsEveryLabel,
    checks.check_score_order: HighFloor,
    checks.check_batch_independence: NormalizesOverBatch,
    checks.check_saved_state: LosesWeight,
    checks.check_id_independence: ReadsIds,
    checks.check_statelessness: RemembersViews,
    checks.check_filters: UnseededScores,
    checks.check_link_scores: ShiftsLinkScores,
    checks.check_fact_masking: MasksNothing,
    checks.check_pair_masking: MasksOnlyTheFact,
    checks.check_cutoff: IgnoresCutoff,
    checks.check_abilities: ClaimsProbabilities,
    checks.check_deterministic_fit: UnseededFit,
}


def test_check_model_passes_correct_model():
    check_model(DegreeModel, tolerance=0)


@pytest.mark.parametrize("function", checks.CHECK_FUNCTIONS)
def test_check_fails_for_faulty_model(function):
    (check,) = (check for check in list_checks(FAULTY_MODELS[function]) if check.function is function)

    with pytest.raises(AssertionError, match=re.escape(function.__doc__)) as failure:
        check.run()

    expected_cause = ColdlinkError if function is checks.check_finite_scores else AssertionError
    assert isinstance(failure.value.__cause__, expected_cause)


def test_check_model_names_first_failed_check():
    with pytest.raises(AssertionError, match="ListsEveryLabel-check_candidates failed"):
        check_model(ListsEveryLabel)


@pytest.mark.parametrize(
    ("arguments", "message"), [({"settings": {"size": 1}}, "size"), ({"tolerance": -1}, "at least 0")]
)
def test_list_checks_rejects_invalid_argument(arguments, message):
    with pytest.raises(ColdlinkError, match=message):
        list_checks(DegreeModel, **arguments)


def test_manual_example_learns_repeat_rates():
    page = (Path(__file__).parents[2] / "docs" / "own-models.md").read_text(encoding="utf-8")
    namespace = {}
    exec(re.search(r"# partners\.py\n(.*?)```", page, re.S)[1], namespace)
    facts = [("a", "calls", "b", time) for time in range(4)] + [("a", "meets", name, 5) for name in "cd"]

    predictor = coldlink.fit(build_graph(facts), namespace["Partners"])

    assert predictor.model.repeat_rates.tolist() == pytest.approx([4 / 6, 1 / 4])
