"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer
lazy import polars as pl

from coldlink.cli.formatting.metrics import print_ranking_metrics
from coldlink.cli.formatting.predictions import format_links, format_profile
from coldlink.cli.options import SeedOption
from coldlink.cli.output import print_lines
from coldlink.utils.logging import log_info
lazy from coldlink.api import Predictor
lazy from coldlink.backtesting.runner import backtest
lazy from coldlink.datasets import synthetic
lazy from coldlink.utils.filesystem import require_empty_directory

_FACT_COUNT = 2_500
_ENTITY_COUNT = 400
_DAY_COUNT = 60
_CUTOFF = "2024-02-15"
# Fewer than the default, which takes several times as long.
_TRAINING_QUERY_COUNT = 2_000
_QUERY_RELATION = "Consult"
_WINDOW_LENGTH = "14d"
# A profile lists three facts, so that of a newcomer with three is complete.
_NEWCOMER_FACT_COUNT = 3
# These keep the output to one screen.
_ANSWER_COUNT = 3
_REASONS_PER_ANSWER = 2
_FACTS_PER_REASON = 1


def run_demo(
    seed: SeedOption = 0,
    output_directory: Annotated[
        str | None,
        typer.Option("--write", metavar="DIR", help="Only write the tables, to a new or empty directory."),
    ] = None,
) -> None:
    """Fit on a small synthetic graph, and predict a newcomer's links."""
    log_info(f"Generating {_FACT_COUNT:,} synthetic facts about fictional people and locations.")
    if output_directory is None:
        _print_demo(seed)
    else:
        _write_tables(Path(output_directory).expanduser(), seed)


def _write_tables(output_directory: Path, seed: int) -> None:
    """Write the files that the documentation's examples read. `today.csv` has the last day's facts."""
    require_empty_directory(output_directory)
    facts, concepts = synthetic.generate_tables(
        _FACT_COUNT, entities=_ENTITY_COUNT, days=_DAY_COUNT, seed=seed
    )
    is_last_day = facts["time"] == facts["time"].max()
    tables = {
        "events.csv": facts.filter(~is_last_day),
        "today.csv": facts.filter(is_last_day),
        "actors.csv": concepts,
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    for file_name, table in tables.items():
        table.write_csv(output_directory / file_name)
    log_info(f"Wrote {', '.join(tables)} in {output_directory}.")


def _print_demo(seed: int) -> None:
    log_info(f"Fitting on the facts before {_CUTOFF}.")
    graph = synthetic.generate_graph(_FACT_COUNT, entities=_ENTITY_COUNT, days=_DAY_COUNT, seed=seed)
    result = backtest(graph, _CUTOFF, seed=seed, settings={"queries": _TRAINING_QUERY_COUNT})
    predictor = Predictor(result.split.graph, result.models["evidence"])

    # The most recent newcomer among those with the preferred number of facts.
    has_preferred_count = pl.col("facts") == _NEWCOMER_FACT_COUNT
    newcomers = predictor.newcomers(_CUTOFF, top=1).sort(
        has_preferred_count, "first_seen", maintain_order=True
    )
    profile = newcomers.row(-1, named=True)
    newcomer = profile["newcomer"]
    print()
    print_lines(
        [f"  {line}" for line in format_profile(profile)],
        f"{newcomer} was first seen after the training cutoff. All known data:",
    )
    print()
    _print_prediction(predictor, newcomer)

    print_ranking_metrics(
        result.by_history.filter(pl.col("history").is_in(["1-3", "all"])),
        f"Held-out facts from {_CUTOFF}, by the query entity's earlier facts, beside the baselines",
    )
    print_lines(["", result.headline, "On your own table, try: coldlink backtest events.csv"])


def _print_prediction(predictor: Predictor, newcomer: str) -> None:
    rows = predictor.predict(
        subject=newcomer, relation=_QUERY_RELATION, top=_ANSWER_COUNT, within=_WINDOW_LENGTH, explain=True
    ).to_dicts()
    for row in rows:
        row["reasons"] = row["reasons"][:_REASONS_PER_ANSWER]
        for reason in row["reasons"]:
            reason["facts"] = reason["facts"][:_FACTS_PER_REASON]
    title = f"Whom will {newcomer} {_QUERY_RELATION.lower()} from {rows[0]['time']}?"
    print_lines(format_links(rows, ["rank", "entity"], _WINDOW_LENGTH), title)
