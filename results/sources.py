"""How `record.py` reads each public data set from the data directory, and where it is split."""

from pathlib import Path

import polars as pl

import coldlink
from coldlink.graph import Graph

SOURCE_PATHS = frozendict(
    {
        "ICEWS14": "oog/ICEWS14",
        "ICEWS18": "oog/ICEWS18",
        "ICEWS05-15": "oog/ICEWS05-15",
        "icews-daily": "icews-daily",
        "yago": "yago",
        "collegemsg": "collegemsg/CollegeMsg.txt",
        "movielens-small": "movielens-small/ratings.csv",
        "retail": "retail/orders.parquet",
        "commits": "commits/commits.parquet",
        "wikipedia": "wikipedia/ml_wikipedia.txt",
        "bitcoin-alpha": "bitcoin-alpha/soc-sign-bitcoinalpha.csv",
    }
)
FORECAST_CUTOFFS = frozendict({"ICEWS14": "2014-12-01", "ICEWS18": "2018-09-28", "collegemsg": "2004-07-03"})
NEW_LINK_TRAINING_FRACTION = 0.7

# The file counts seconds from an unstated start, for which 2009-01-01 stands.
_WIKIPEDIA_START_SECONDS = 1_230_768_000


def get_recorded_name(protocol: str, dataset: str) -> str:
    """Return the `dataset` of a job's runs. `benchmark` names a table after its file."""
    return Path(SOURCE_PATHS[dataset]).name if protocol == "tgb" else dataset


def read_interactions(dataset: str, path: Path) -> Graph:
    """Return a new-link data set, with one relation and with the attributes of its files as concepts."""
    types = {"subject_type": "user", "object_type": "item"}
    concepts = None
    if dataset == "movielens-small":
        facts = pl.read_csv(path).select(subject="userId", object="movieId", time="timestamp")
        concepts = pl.read_csv(path.with_name("movies.csv")).select(
            entity=pl.format("item:{}", "movieId"), concept=pl.col("genres").str.split("|")
        )
        concepts = concepts.explode("concept")
    elif dataset == "retail":
        orders = pl.read_parquet(path).filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity") > 0)
        facts = orders.select(
            subject="CustomerID", object="StockCode", time=pl.col("InvoiceDate").dt.epoch("s")
        )
        concepts = orders.select(entity=pl.format("user:{}", "CustomerID"), concept="Country").unique()
    elif dataset == "commits":
        facts = pl.read_parquet(path).select(subject="author", object="file", time="time")
    elif dataset == "wikipedia":
        facts = pl.read_csv(path, has_header=False, separator=" ", new_columns=["subject", "object", "time"])
        facts = facts.with_columns(pl.col("time") + _WIKIPEDIA_START_SECONDS)
    else:
        facts = pl.read_csv(path, has_header=False, new_columns=["subject", "object", "value", "time"])
        facts, types = facts.drop("value"), {}
    return coldlink.read(facts, concepts, time_format="unix", **types)


def compute_new_link_cutoff(graph: Graph) -> float:
    """Return the time that `NEW_LINK_TRAINING_FRACTION` of the facts precede."""
    times = graph.facts.get_visible().time
    return float(times[int(NEW_LINK_TRAINING_FRACTION * len(times))])
