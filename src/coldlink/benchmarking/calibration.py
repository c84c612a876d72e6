"""The calibration that a benchmark's run record stores."""

from typing import Any

import numpy as np
import polars as pl

from coldlink.backtesting.calibration import summarize_calibration
from coldlink.models.base import Model
from coldlink.task.evaluator import EvaluationSet, mark_scorable_links
from coldlink.task.forecast_sets import ForecastSet
from coldlink.task.ranking import predict_top_k


def measure_calibration(model: Model[Any], evaluation_set: EvaluationSet) -> list[dict[str, Any]]:
    """Return `Run.calibration` for each query's unfiltered top answer. It is empty without probabilities."""
    # The view of a `ForecastSet` has the answers, so no query may be scored on the whole of it.
    if not model.abilities.probabilities or isinstance(evaluation_set, ForecastSet):
        return []
    links = evaluation_set.links[mark_scorable_links(evaluation_set.links, evaluation_set.trained_relations)]
    top = predict_top_k(model.score, evaluation_set.view, links.to_queries(), 1)
    cases = pl.DataFrame({"stated": np.exp(top.score), "observed": top.entity == links.other[top.query]})
    return summarize_calibration(cases.with_columns(askers=pl.lit("all"), rank=1), ["askers"]).to_dicts()
