"""The tables of the few-shot and completion protocols."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from kept_runs import (
    PROVENANCE_HEADER,
    KeptRuns,
    average_calibration,
    compute_mean,
    format_estimate,
    format_mean_with_interval,
    format_metric,
    format_metrics,
    format_provenance,
    format_table,
)

from coldlink.recording.configs import format_preset
from coldlink.recording.results import SeedGroup, summarize_difference, tabulate_runs

FILTER_NAME = "static"
DATASETS = ("ICEWS14", "ICEWS18", "ICEWS05-15")
ABLATION_DATASETS = DATASETS[:2]
SHOT_COUNTS = ("1", "3")
CROSS_SHOT_COUNTS = ("1", "3", "5", "random")


class ModelVariant(NamedTuple):
    """A model and preset: one row or column of a table."""

    label: str
    model: str
    presets: Sequence[str] = ("default",)
    """Values of the `preset` column. The first that has a recorded run is shown."""
    published_name: str = ""
    """The `model` in `published.csv`, if the paper reports this variant."""
    names: bool = False

    def find_group(self, kept: KeptRuns, dataset: str, shots: str, part: str = "test") -> SeedGroup | None:
        """Return this variant's few-shot runs, or None if there is none."""
        config = {
            "protocol": "few-shot",
            "model": self.model,
            "dataset": dataset,
            "shots": shots,
            "part": part,
        }
        groups = (kept.find_group(**config, preset=preset, names=self.names) for preset in self.presets)
        return next(filter(None, groups), None)

    def find_published(
        self, kept: KeptRuns, dataset: str, shots: str, part: str, metric: str
    ) -> float | None:
        """Return the paper's value of `metric`, or None if it reports none."""
        row = kept.find_published_row(
            protocol="few-shot", model=self.published_name, dataset=dataset, shots=shots, part=part
        )
        return row.get(metric)


EVIDENCE = ModelVariant("**evidence**", "evidence")
EVIDENCE_WITH_NAMES = ModelVariant("fitted", "evidence", names=True)
THOROUGH = ModelVariant("fitted, `thorough=true`", "evidence", ("default thorough=true",), names=True)
TEXT_ENCODER = "minishlab/potion-base-8M"
WITH_TEXT_ENCODER = ModelVariant(
    "fitted, with a text encoder", "evidence", (f"default text_encoder={TEXT_ENCODER}",), names=True
)
PRETRAINED = ModelVariant("pretrained", "PretrainedEvidence", names=True)
FILT = ModelVariant("FILT", "filt", published_name="FILT")
PAPER_FILT = ModelVariant("FILT, `paper` preset", "filt", ("paper",), "FILT")
EMBEDDING_NAMES = ("ComplEx", "BiQUE", "TNTComplEx", "TeLM", "TeRo")
MODELS = (
    *(ModelVariant(name, name.lower(), published_name=name) for name in EMBEDDING_NAMES),
    *(ModelVariant(f"{name}, fair", f"{name.lower()}-fair") for name in EMBEDDING_NAMES),
    *(ModelVariant(name, name.lower(), published_name=name) for name in ("MEAN", "LAN", "GEN")),
    ModelVariant("GEN, transductive", "gen", ("default transductive=true",)),
    PAPER_FILT,
    FILT,
    EVIDENCE,
)
GAIN_MODELS = tuple(
    variant for variant in MODELS if variant.label in ("ComplEx, fair", "GEN", EVIDENCE.label)
)
# The overrides that shorten the `paper` preset of MEAN and LAN.
AGGREGATOR_SCHEDULE = frozendict(epochs=200, checkpoints=4)
AGGREGATORS = (
    *(
        ModelVariant(
            f"{model.upper()}, `paper` preset, {AGGREGATOR_SCHEDULE['epochs']} epochs",
            model,
            (format_preset("paper", dict(AGGREGATOR_SCHEDULE)),),
            model.upper(),
        )
        for model in ("mean", "lan")
    ),
    ModelVariant("MEAN", "mean"),
    ModelVariant("MEAN, `reciprocal=false`", "mean", ("default reciprocal=false",)),
)
# By the names that the paper gives them.
ABLATION_OVERRIDES = frozendict(
    A1="branches=none",
    A2="branches=upper",
    A3="branches=lower",
    B1="encoder=rgcn",
    B2="encoder=time2vec",
    B3="encoder=functional",
    B4="encoder=attention",
)
ABLATIONS = frozendict(
    (name, ModelVariant(f"{name}: `{override}`", "filt", (f"default {override}",), name))
    for name, override in ABLATION_OVERRIDES.items()
)


def render_comparison_table(
    kept: KeptRuns,
    variants: Sequence[ModelVariant],
    metric: str = "mrr",
    part: str = "test",
    datasets: Sequence[str] = DATASETS,
    shot_counts: Sequence[str] = SHOT_COUNTS,
) -> str:
    """Return a table of `metric`, measured and published. A cell has a value for each shot count."""
    rows = []
    for variant in variants:
        cells, row_groups = [], []
        for dataset in datasets:
            groups = [variant.find_group(kept, dataset, shots, part) for shots in shot_counts]
            published = [variant.find_published(kept, dataset, shots, part, metric) for shots in shot_counts]
            cells += [
                format_metrics(compute_mean(group, FILTER_NAME, metric) for group in groups),
                format_metrics(published),
            ]
            row_groups += groups
        if any(cells):
            rows.append([variant.label, *cells, *format_provenance(row_groups)])
    titles = (title for dataset in datasets for title in (dataset, "paper"))
    return format_table(["", *titles, *PROVENANCE_HEADER], rows)


def render_gain_table(
    kept: KeptRuns, variants: Sequence[ModelVariant], datasets: Sequence[str] = DATASETS
) -> str:
    """Return a table of each variant's difference in MRR from FILT, with its paired interval."""

    def format_gain(variant: ModelVariant, dataset: str, shots: str) -> str:
        group, baseline = (item.find_group(kept, dataset, shots) for item in (variant, FILT))
        if group is None or baseline is None or group.evaluation_key != baseline.evaluation_key:
            return ""
        values, baseline_values = (
            item.average_query_metrics(FILTER_NAME)["mrr"] for item in (group, baseline)
        )
        return format_estimate(
            summarize_difference("gain", values, baseline_values, group.query_entity_ids), "gain", "+"
        )

    cases = list(product(datasets, SHOT_COUNTS))
    rows = [
        [f"{dataset}, K = {shots}", *(format_gain(variant, dataset, shots) for variant in variants)]
        for dataset, shots in cases
    ]
    provenances = [
        format_provenance(variant.find_group(kept, *case) for case in cases) for variant in variants
    ]
    rows += map(list, zip(PROVENANCE_HEADER, *provenances, strict=True))
    return format_table(["", *(variant.label.partition(":")[0] for variant in variants)], rows)


def render_cross_shot_table(kept: KeptRuns) -> str:
    """Return a table of FILT trained for one shot count and evaluated with others."""
    variants = []
    for shots in SHOT_COUNTS:
        label = f"FILT trained at K = {shots}"
        preset = f"default min_shots={shots} max_shots={shots}"
        # A run's preset has no `train_shots` where that option did not change the fit.
        variants.append(ModelVariant(label, "filt", (f"{preset} train_shots={shots}", preset), label))
        variants.append(
            ModelVariant("The same, `paper` preset", "filt", (f"paper train_shots={shots}", "paper"))
        )
    variants += [ModelVariant("FILT trained at 1 to 5", "filt"), EVIDENCE]
    return render_comparison_table(kept, variants, shot_counts=CROSS_SHOT_COUNTS)


def render_cost_table(kept: KeptRuns) -> str:
    """Return a table of the cost of each fit at K = 3. A cell has a value for each data set."""
    rows = []
    for variant in MODELS:
        groups = [group for dataset in DATASETS if (group := variant.find_group(kept, dataset, "3"))]
        if groups and not variant.model.endswith("-fair"):  # That shares the training of its base model.
            table = tabulate_runs(run for group in groups for run in group.runs).filter(filter=FILTER_NAME)
            cells = [
                " / ".join(f"{value:,.0f}" for value in table[column])
                for column in ("parameters", "fit_seconds", "peak_memory_mb")
            ]
            rows.append([variant.label, *cells, *format_provenance(groups)])
    return format_table(["", "parameters", "fit (s)", "peak memory (MB)", *PROVENANCE_HEADER], rows)


def render_completion_table(kept: KeptRuns) -> str:
    def get_sort_key(group: SeedGroup) -> tuple[str, int, int]:
        settings = group.config["settings"]
        return group.config["model"], settings["size"], settings["most_steps"]

    groups = [
        group
        for group in kept.groups
        if (group.config["protocol"], group.config["part"]) == ("completion", "test")
    ]
    rows = []
    for group in sorted(groups, key=get_sort_key):
        model, fit_info = group.config["model"], group.runs[0].fit_info
        published = kept.find_published_row(protocol="completion", model=model)
        rows.append(
            [
                f"`{model}`",
                f"`{group.config['preset'].removeprefix('paper ')}`",
                *(format_metric(compute_mean(group, "time-aware", name)) for name in ("mrr", "hits_at_10")),
                f"{format_metric(published['mrr'])} {published['note']}",
                f"{fit_info['seconds']:,.0f} s, {fit_info.get('gpu', 'one core')}",
                *format_provenance([group]),
            ]
        )
    header = ["model", "settings", "MRR", "Hits@10", "check value, at its size", "fit"]
    return format_table([*header, *PROVENANCE_HEADER], rows)


def render_summary_table(kept: KeptRuns) -> str:
    """Return the README's table: FILT's published MRR, and the evidence model's with and without names."""
    published = [
        format_metrics(FILT.find_published(kept, dataset, shots, "test", "mrr") for shots in SHOT_COUNTS)
        for dataset in DATASETS
    ]
    rows = [["FILT, as published", *published, "", ""]]
    for label, variant in (
        ("coldlink's default, from the same facts and concepts", EVIDENCE),
        ("coldlink's default, reading entities' names too", EVIDENCE_WITH_NAMES),
    ):
        groups = [[variant.find_group(kept, dataset, shots) for shots in SHOT_COUNTS] for dataset in DATASETS]
        cells = [format_metrics(compute_mean(group, FILTER_NAME, "mrr") for group in pair) for pair in groups]
        if any(cells):
            rows.append([label, *cells, *format_provenance(group for pair in groups for group in pair)])
    return format_table(["model", *DATASETS, *PROVENANCE_HEADER], rows)


def render_named_table(kept: KeptRuns) -> str:
    """Return the evidence model's results with names, fitted and with the pretrained weights."""
    rows = []
    for dataset, variant in product(DATASETS, (EVIDENCE_WITH_NAMES, THOROUGH, WITH_TEXT_ENCODER, PRETRAINED)):
        groups = [variant.find_group(kept, dataset, shots) for shots in SHOT_COUNTS]
        if any(groups):
            rows.append(
                [
                    dataset,
                    variant.label,
                    *(format_mean_with_interval(group, FILTER_NAME, "mrr") for group in groups),
                    format_metrics(compute_mean(group, FILTER_NAME, "hits_at_10") for group in groups),
                    format_metrics(
                        average_calibration(group, "calibration_error", "all") for group in groups
                    ),
                    *format_provenance(groups),
                ]
            )
    header = ["data set", "weights", "MRR, K = 1", "MRR, K = 3", "Hits@10, K = 1 / 3", "calibration error"]
    return format_table([*header, *PROVENANCE_HEADER], rows)


def render_published_ratio(kept: KeptRuns) -> str:
    """Return a sentence with the range of the evidence model's MRR over FILT's published one."""
    ratios = [
        compute_mean(group, FILTER_NAME, "mrr") / FILT.find_published(kept, dataset, shots, "test", "mrr")
        for dataset, shots in product(DATASETS, SHOT_COUNTS)
        if (group := EVIDENCE.find_group(kept, dataset, shots))
    ]
    if not ratios:
        return ""
    return (
        f"In table 2, the evidence model has {min(ratios):.2f} to {max(ratios):.2f} times FILT's published "
        "MRR.\n"
    )


RENDERERS = frozendict(
    summary=render_summary_table,
    with_names=render_named_table,
    published_ratio=render_published_ratio,
    main=partial(render_comparison_table, variants=MODELS),
    hits_at_1=partial(render_comparison_table, variants=MODELS, metric="hits_at_1"),
    hits_at_3=partial(render_comparison_table, variants=MODELS, metric="hits_at_3"),
    hits_at_10=partial(render_comparison_table, variants=MODELS, metric="hits_at_10"),
    gains=partial(render_gain_table, variants=GAIN_MODELS),
    ablations=partial(
        render_comparison_table, variants=(*ABLATIONS.values(), FILT, EVIDENCE), datasets=ABLATION_DATASETS
    ),
    ablation_gains=partial(
        render_gain_table, variants=(ABLATIONS["A1"], ABLATIONS["B1"]), datasets=ABLATION_DATASETS
    ),
    aggregators=partial(render_comparison_table, variants=AGGREGATORS, datasets=DATASETS[:1]),
    cross_shot=render_cross_shot_table,
    validation=partial(render_comparison_table, variants=(PAPER_FILT, FILT, EVIDENCE), part="valid"),
    costs=render_cost_table,
    completion=render_completion_table,
)
