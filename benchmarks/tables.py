"""Write the input tables of `speed.py` for one graph to the working directory."""

import sys
from pathlib import Path

import polars as pl

import coldlink
from coldlink.api.results import build_fact_columns
from coldlink.datasets import synthetic

QUERY_COUNTS = frozendict({"one.csv": 1, "batch.csv": 10_000, "bulk.csv": 100_000})
ADDED_FACT_COUNT = 100_000
# `coldlink add` is timed with this many of the added facts, and `Predictor.add` with the others.
COMMAND_FACT_COUNT = 1_000
# One added fact in this many has a new entity as its subject.
NEWCOMER_INTERVAL = 20
NEWCOMER = "Zelda Newman"


def generate_tables(specification: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return synthetic facts and concepts for a fact count and options, such as "1e6,entities=2e5"."""
    size, *overrides = specification.split(",")
    fact_count = int(float(size))
    options = {"entities": fact_count // 20, "days": 1_000, "shades": 20, "hubs": 2}
    for override in overrides:
        name, value = override.split("=")
        options[name] = int(float(value))
    options["variants_per_relation"] = options.pop("shades")  # Its name on the command line.
    name_length = options.pop("letters", 0)
    facts, concepts = synthetic.generate_tables(fact_count, **options)
    if not name_length:
        return facts, concepts
    names = concepts["entity"].unique()
    # Replacing from one column keeps a single copy of each name's text.
    long_names = names.to_frame().select(pad_name(pl.col("entity"), name_length)).to_series()
    for side in ("subject", "object"):
        facts = facts.with_columns(facts[side].replace_strict(names, long_names))
    return facts, concepts.with_columns(concepts["entity"].replace_strict(names, long_names))


def pad_name(name: pl.Expr, length: int) -> pl.Expr:
    """Return `name` with a word of its own, which brings a shorter one to `length` characters."""
    padded = pl.format("{} {}", name, name.hash()).str.pad_end(length, "x").str.head(length)
    return pl.when(name.str.len_chars() < length - 1).then(padded).otherwise(name)


def load_tables(source: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the facts and concepts of a path, a published benchmark or "synthetic:..."."""
    if source.startswith("synthetic:"):
        return generate_tables(source.removeprefix("synthetic:"))
    graph = coldlink.read(source if Path(source).exists() else coldlink.download(source))
    facts = pl.DataFrame(build_fact_columns(graph, graph.facts.get_visible()))
    return facts, graph.decode_concepts().drop("since")


def sample_queries(facts: pl.DataFrame) -> pl.DataFrame:
    """Return sampled facts that lack their object and subject in turn.

    An entity is queried in proportion to its degree, so the queries include hubs.
    """
    sampled_facts = facts.sample(max(QUERY_COUNTS.values()), with_replacement=True, seed=0)
    keeps_subject = pl.int_range(pl.len()) % 2 == 0
    return sampled_facts.with_columns(
        subject=pl.when(keeps_subject).then("subject"), object=pl.when(~keeps_subject).then("object")
    )


def sample_added_facts(facts: pl.DataFrame) -> pl.DataFrame:
    """Return sampled facts that are moved to the last time, some with a new entity as their subject."""
    sampled_facts = facts.sample(ADDED_FACT_COUNT, with_replacement=True, seed=1).with_row_index()
    subject = (
        pl.when(pl.col("index") % NEWCOMER_INTERVAL == 0)
        .then(pl.format("{} the {}th", "subject", "index"))
        .otherwise(pl.col("subject").cast(pl.String))
    )
    return sampled_facts.with_columns(subject=subject, time=pl.lit(facts["time"][-1])).drop("index")


def main() -> None:
    facts, concepts = load_tables(sys.argv[1])
    facts.write_csv("facts.csv")
    concepts.write_csv("concepts.csv")

    queries = sample_queries(facts)
    queries.head(1).with_columns(subject=pl.lit(NEWCOMER)).write_csv("newcomer.csv")
    for file_name, query_count in QUERY_COUNTS.items():
        queries.head(query_count).write_csv(file_name)

    added_facts = sample_added_facts(facts)
    added_facts[COMMAND_FACT_COUNT:].write_csv("later.csv")
    added_facts[:COMMAND_FACT_COUNT].write_csv("more.csv")


if __name__ == "__main__":
    main()
