"""The synthetic inputs of `features.py`: a shop's log with a table of products, and a graph of events."""

from datetime import datetime

import numpy as np
import polars as pl

import coldlink
from coldlink.datasets import synthetic

FACT_COUNT = 50_000
QUERY_COUNT = 200
DAY_COUNT = 200
RELATION_GROUPS = frozendict(contact=["Consult", "Make a visit", "Praise"])
PARTITION_COUNT = 20


def write_tables(scale: int) -> None:
    """Write tables and models of `scale` times the usual size to the working directory."""
    rng = np.random.default_rng(0)
    write_shop_tables(scale, rng)
    write_event_tables(scale, rng)


def write_shop_tables(scale: int, rng: np.random.Generator) -> None:
    order_count = scale * FACT_COUNT
    customer_count, product_count = order_count // 20, order_count // 50
    orders = pl.DataFrame(
        {
            "customer_id": (customer_count * rng.random(order_count) ** 2).astype(int),
            "product_id": (0.9 * product_count * rng.random(order_count) ** 3).astype(int),
            "rating": rng.integers(1, 6, order_count),
            "ordered_at": np.sort(rng.integers(DAY_COUNT * 86_400, size=order_count)),
        }
    ).with_columns(ordered_at=datetime(2024, 1, 1) + pl.duration(seconds="ordered_at"))
    words = rng.zipf(1.3, (product_count, 12)) % 5_000
    pl.DataFrame(
        {
            "product_id": np.arange(product_count),
            "title": [f"Product {index}" for index in range(product_count)],
            "category": [f"Category {index % 30}" for index in range(product_count)],
            "price": rng.lognormal(2, 1, product_count).round(2),
            "description": [" ".join(f"word{word}" for word in row) for row in words],
        }
    ).write_csv("products.csv")
    orders.write_csv("orders.csv")
    orders.write_database("orders", "sqlite:///shop.db", engine="adbc")
    orders.with_columns(part=pl.col("customer_id") % PARTITION_COUNT).write_parquet(
        "orders", partition_by="part"
    )
    write_queries(orders.select(subject="customer_id", object="product_id", time="ordered_at"), "shop", scale)
    coldlink.api.open_source("orders.csv", attributes="products.csv").save("shop.coldlink")


def write_event_tables(scale: int, rng: np.random.Generator) -> None:
    fact_count = scale * FACT_COUNT
    facts, concepts = synthetic.generate_tables(fact_count, entities=fact_count // 20, days=DAY_COUNT)
    facts.write_csv("events.csv")
    facts.select(
        event_date="time",
        event_type=pl.col("relation").str.head(1),
        sub_event_type="relation",
        actor1="subject",
        inter1=1,
        actor2="object",
        inter2=2,
    ).write_csv("acled.csv")
    polecat_names = {"time": "Event Date", "subject": "Actor Name", "object": "Recipient Name"}
    polecat_columns = {
        "Event Type": rng.choice(["AID", "CONSULT", "ACCUSE"], len(facts)),
        "Actor Sectors": rng.choice(["GOV", "MIL"], len(facts)),
    }
    facts.drop("relation").rename(polecat_names).hstack(pl.DataFrame(polecat_columns)).write_csv(
        "polecat.txt", separator="\t"
    )
    write_queries(facts, "events", scale)
    coldlink.api.open_source(facts, concepts, relation_groups=dict(RELATION_GROUPS)).save("events.coldlink")


def write_queries(facts: pl.DataFrame, model_name: str, scale: int) -> None:
    """Write some of the later half of `facts` as pairs, and without their relation and object as queries."""
    pairs = facts.tail(len(facts) // 2).sample(scale * QUERY_COUNT, seed=0)
    pairs.write_csv(f"{model_name}-pairs.csv")
    pairs.select("subject", "time").write_csv(f"{model_name}-queries.csv")
