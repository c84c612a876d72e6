"""The README's table: one line for each task and data set, with the evidence model beside its baselines."""

from collections.abc import Iterator

from kept_runs import (
    PROVENANCE_HEADER,
    KeptRuns,
    compute_mean,
    format_metric,
    format_provenance,
    format_table,
)
from protocol_tables import NEW_LINK_BASELINES

from coldlink.recording.results import SUBJECT_FILTERS

NEW_LINK_DATASETS = ("movielens-small", "retail")
FORECAST_DATASETS = ("ICEWS14", "ICEWS18")
# The best published forecaster whose figures were read at the source, and the best of all in `published.csv`.
PUBLISHED_FORECASTERS = ("TiRGN", "CHE-TKG")


def iter_new_link_rows(kept: KeptRuns) -> Iterator[list[str]]:
    for dataset in NEW_LINK_DATASETS:
        groups = {
            model: group.select_queries(SUBJECT_FILTERS["new"])
            for model in ("evidence", *NEW_LINK_BASELINES)
            if (group := kept.find_group(protocol="new-links", dataset=dataset, model=model, names=True))
        }
        means = {model: compute_mean(group, None, "ndcg_at_10") for model, group in groups.items()}
        if (own_mean := means.pop("evidence", None)) is not None and means:
            best = max(means, key=means.get)
            baseline = f"{format_metric(means[best])} `{best}`, the best of {len(means)} baselines"
            task = "A new user's top 10, nDCG"
            yield [task, dataset, format_metric(own_mean), baseline, *format_provenance([groups["evidence"]])]


def iter_forecast_rows(kept: KeptRuns) -> Iterator[list[str]]:
    for dataset in FORECAST_DATASETS:
        if group := kept.find_group(protocol="forecast", dataset=dataset, model="evidence"):
            published = dict(
                kept.published.filter(protocol="forecast", dataset=dataset)["model", "mrr"].rows()
            )
            baselines = ", ".join(
                f"{format_metric(published[name])} {name}" for name in PUBLISHED_FORECASTERS
            )
            own_mean = format_metric(compute_mean(group, "time-aware", "mrr"))
            yield [
                "Tomorrow's events, MRR",
                dataset,
                own_mean,
                f"{baselines}, as published",
                *format_provenance([group]),
            ]


def render_headline_table(kept: KeptRuns) -> str:
    header = ["task", "data", "coldlink", "others", *PROVENANCE_HEADER]
    return format_table(header, [*iter_new_link_rows(kept), *iter_forecast_rows(kept)])


RENDERERS = frozendict(headline=render_headline_table)
