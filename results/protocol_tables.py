"""The tables of the forecast, new-link, TGB and emerging-entity protocols."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product

import polars as pl
from kept_runs import (
    PROVENANCE_HEADER,
    KeptRuns,
    average_calibration,
    compute_mean,
    format_estimate,
    format_mean_with_interval,
    format_metric,
    format_provenance,
    format_table,
)
from sources import get_recorded_name

from coldlink.recording.records import HISTORY_COLUMN
from coldlink.recording.results import SUBJECT_FILTERS, SeedGroup, summarize_difference

FORECAST_DATASETS = ("ICEWS14", "ICEWS18", "collegemsg")
NEW_LINK_DATASETS = ("movielens-small", "retail", "commits", "wikipedia", "bitcoin-alpha")
NEW_LINK_BASELINES = ("popularity", "trending", "item-knn", "als")
RANKED_MODELS = ("evidence", "recurrency", "edgebank", "trending", "popularity")
WINDOW_PRESET = "default within=30 days"


def iter_recorded_groups(kept: KeptRuns, protocol: str, dataset: str) -> Iterator[tuple[str, SeedGroup]]:
    """Yield a label and the runs of each variant of `RANKED_MODELS` on `dataset`, in that order."""
    recorded_name = get_recorded_name(protocol, dataset)
    for model in RANKED_MODELS:
        variants = {
            (config["protocol"], config["preset"], "names" in config["inputs"])
            for config in (group.config for group in kept.groups)
            if (config["protocol"].split()[0], config["dataset"], config["model"])
            == (protocol, recorded_name, model)
        }
        for label, preset, names in sorted(variants):
            if group := kept.find_group(
                protocol=label, dataset=recorded_name, model=model, preset=preset, names=names
            ):
                # A protocol's label and a preset are both a name followed by options.
                yield f"`{' '.join([model, *preset.split()[1:], *label.split()[1:]])}`", group


def compute_history_mrr(group: SeedGroup, history: str) -> float | None:
    return compute_mean(group.select_queries(pl.col(HISTORY_COLUMN) == history), "time-aware", "mrr")


def render_ranking_table(
    kept: KeptRuns,
    protocol: str,
    datasets: Sequence[str],
    extra_columns: Mapping[str, Callable[[SeedGroup], float | None]] = frozendict(),
) -> str:
    """Return each model's MRR, Hits@10 and `extra_columns`, and after each data set its published MRRs."""
    header = ["data", "model", "inputs", "MRR", "Hits@10", *extra_columns, *PROVENANCE_HEADER]
    rows = []
    for dataset in datasets:
        for label, group in iter_recorded_groups(kept, protocol, dataset):
            filter_name = group.runs[0].filter_names[0]
            rows.append(
                [
                    dataset,
                    label,
                    group.config["inputs"],
                    format_mean_with_interval(group, filter_name, "mrr"),
                    format_metric(compute_mean(group, filter_name, "hits_at_10")),
                    *(format_metric(compute_value(group)) for compute_value in extra_columns.values()),
                    *format_provenance([group]),
                ]
            )
        for row in kept.published.filter(protocol=protocol, dataset=dataset).iter_rows(named=True):
            label = f"{row['model']}, published" + (f" ({row['note']})" if row["note"] else "")
            cells = [dataset, label, "", format_metric(row["mrr"])]
            rows.append(cells + [""] * (len(header) - len(cells)))
    return format_table(header, rows)


def render_calibration_table(kept: KeptRuns) -> str:
    """Return the calibration error of the top answer in each forecast run that has probabilities."""
    rows = [
        [
            dataset,
            group.config["inputs"],
            *(
                format_metric(average_calibration(group, "calibration_error", askers))
                for askers in ("newcomers", "others")
            ),
            *format_provenance([group]),
        ]
        for dataset in FORECAST_DATASETS
        for _, group in iter_recorded_groups(kept, "forecast", dataset)
        if group.config["model"] == "evidence"
    ]
    return format_table(["data", "inputs", "newcomers", "others", *PROVENANCE_HEADER], rows)


def render_window_table(kept: KeptRuns) -> str:
    """Return the calibration of `link_probability` on the raw ICEWS files."""
    group = kept.find_group(
        protocol="forecast", dataset="icews-daily", model="evidence", preset=WINDOW_PRESET, names=True
    )
    columns = ("stated", "observed", "calibration_error", "brier", "base_rate_brier")
    rows = [
        [
            askers,
            question,
            *(
                format_metric(average_calibration(group, name, askers, question), decimals=4)
                for name in columns
            ),
            *format_provenance([group]),
        ]
        for askers, question in product(("newcomers", "others"), ("any relation", "one relation"))
        if group
    ]
    headings = ["predicted", "observed", "calibration error", "Brier", "the base rate's"]
    return format_table(["query entities", "query", *headings, *PROVENANCE_HEADER], rows)


def render_new_link_table(kept: KeptRuns) -> str:
    """Return the nDCG@10 of new subjects, and the evidence model's difference from the best baseline."""
    models = ("evidence", *NEW_LINK_BASELINES)
    rows = []
    for dataset in NEW_LINK_DATASETS:
        groups = {
            model: group.select_queries(SUBJECT_FILTERS["new"])
            for model in models
            if (group := kept.find_group(protocol="new-links", dataset=dataset, model=model, names=True))
        }
        if groups:
            means = [format_metric(compute_mean(groups.get(model), None, "ndcg_at_10")) for model in models]
            case_count = len(next(iter(groups.values())).query_entity_ids)
            difference = format_difference_from_best(groups)
            rows.append([dataset, f"{case_count:,}", *means, difference, *format_provenance(groups.values())])
    header = ["data", "cases", *(f"`{model}`" for model in models), "`evidence` minus the best other"]
    return format_table([*header, *PROVENANCE_HEADER], rows)


def format_difference_from_best(groups: dict[str, SeedGroup]) -> str:
    """Return the evidence model's paired difference in nDCG@10, or nothing unless all models have runs."""
    if len(groups) <= len(NEW_LINK_BASELINES):
        return ""
    if len({group.evaluation_key for group in groups.values()}) > 1:
        raise ValueError(f"The new-link runs of {groups['evidence'].config['dataset']} have different cases.")
    values = {model: group.average_query_metrics(None)["ndcg_at_10"] for model, group in groups.items()}
    best_values = max((values[model] for model in NEW_LINK_BASELINES), key=lambda array: array.mean())
    summary = summarize_difference(
        "gain", values["evidence"], best_values, groups["evidence"].query_entity_ids
    )
    return format_estimate(summary, "gain", "+")


HISTORY_COLUMNS = frozendict(
    {
        "MRR, no earlier fact": partial(compute_history_mrr, history="0"),
        "MRR, 1 to 3": partial(compute_history_mrr, history="1-3"),
    }
)
ANSWER_COLUMNS = frozendict(
    (f"MRR, `{name}`", partial(compute_mean, filter_name=name, metric="mrr"))
    for name in ("raw-known", "raw-unseen")
)
RENDERERS = frozendict(
    forecasts=partial(
        render_ranking_table, protocol="forecast", datasets=FORECAST_DATASETS, extra_columns=HISTORY_COLUMNS
    ),
    forecast_calibration=render_calibration_table,
    window_calibration=render_window_table,
    new_links=render_new_link_table,
    tgb=partial(render_ranking_table, protocol="tgb", datasets=("wikipedia", "yago")),
    emerging=partial(
        render_ranking_table, protocol="emerging", datasets=("ICEWS14",), extra_columns=ANSWER_COLUMNS
    ),
)
