"""The peer of `recommender_peer.py`: candidates from `implicit`, reranked by LightGBM's LambdaRank.

    python two_stage_recommender.py ORDERS OUTPUT new|any SEED

The ranker learns to predict each of the last two periods of 30 days from the orders before it, and stops
early on held-out customers. The candidates and features are then computed again from all orders.
The ALS settings and `DECAY_DAYS` were selected on the last 30 days of the training orders.
"""

import sys
from typing import NamedTuple

import lightgbm
import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

TOP = 10
PERIOD_DAYS = 30
TRAINING_PERIOD_COUNT = 2
VALIDATION_INTERVAL = 5
"""One customer in this many is held out."""
CANDIDATES_PER_SOURCE = 60
NEIGHBOR_COUNT = 100
DECAY_DAYS = 30
TREND_DAYS = 7, 30, 90
ALS_SETTINGS = {"factors": 64, "regularization": 30, "alpha": 10, "iterations": 10}
RANKER_SETTINGS = {
    "objective": "lambdarank",
    "metric": "ndcg",
    "eval_at": TOP,
    "learning_rate": 0.05,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.7,
    "verbosity": -1,
}
MAX_TREES = 500
EARLY_STOPPING_ROUNDS = 30


class Candidates(NamedTuple):
    """Pairs in the order of their users."""

    users: np.ndarray
    items: np.ndarray
    features: np.ndarray


def build_matrix(pairs: pl.DataFrame, values: pl.Expr, shape: tuple[int, int]) -> csr_matrix:
    column = pairs.with_columns(value=values.cast(pl.Float32))["value"]
    return csr_matrix((column.to_numpy(), (pairs["user"].to_numpy(), pairs["item"].to_numpy())), shape)


def compute_scores(pairs: pl.DataFrame, shape: tuple[int, int], seed: int) -> dict[str, np.ndarray]:
    """Return a matrix [users, items] for each source of candidates."""
    weights = build_matrix(pairs, pl.col("decayed_count").log1p() + 0.1, shape)
    als = AlternatingLeastSquares(**ALS_SETTINGS, random_state=seed)
    with threadpool_limits(1, "blas"):
        als.fit(weights, show_progress=False)
    knn = CosineRecommender(NEIGHBOR_COUNT)
    knn.fit(weights.astype(np.float64), show_progress=False)
    similarity = knn.similarity.astype(np.float32)
    similarity.setdiag(0)
    last_order = build_matrix(pairs, pl.col("age") == pl.col("age").min().over("user"), shape)
    trend = build_matrix(pairs, (-pl.col("age") / TREND_DAYS[0]).exp(), shape).sum(axis=0)
    return {
        "als": als.user_factors @ als.item_factors.T,
        "neighbors": (weights @ similarity).toarray(),
        "last_order_neighbors": (last_order @ similarity).toarray(),
        "trend": np.broadcast_to(np.asarray(trend), shape),
        "repeat": build_matrix(pairs, pl.col("decayed_count"), shape).toarray(),
    }


def summarize_orders(orders: pl.DataFrame, key: str, other: str) -> pl.DataFrame:
    """Return the features of each user or each item."""
    age = pl.col("age")
    return (
        orders.group_by(key)
        .agg(
            pl.struct(
                *(pl.col(other).filter(age < days).n_unique().alias(f"degree_{days}") for days in TREND_DAYS),
                degree=pl.col(other).n_unique(),
                order_count=age.n_unique(),
                repeat_rate=pl.len() / pl.col(other).n_unique(),
                age=age.min(),
                first_age=age.max(),
                price=pl.col("unit_price").median(),
                quantity=pl.col("quantity").median(),
            )
            .name.prefix_fields(f"{key}_")
            .alias("features")
        )
        .unnest("features")
    )


def build_candidates(
    orders: pl.DataFrame, cutoff_day: float, shape: tuple[int, int], task: str, seed: int
) -> Candidates:
    """Return the candidates of each user with an order before `cutoff_day`, from those orders alone."""
    orders = orders.filter(pl.col("day") < cutoff_day).with_columns(age=cutoff_day - pl.col("day"))
    pairs = orders.group_by("user", "item").agg(
        decayed_count=(-pl.col("age") / DECAY_DAYS).exp().sum(),
        count=pl.len(),
        quantity=pl.col("quantity").sum(),
        age=pl.col("age").min(),
        first_age=pl.col("age").max(),
    )
    scores = compute_scores(pairs, shape, seed)
    is_bought = scores["repeat"] > 0
    is_allowed = np.outer(is_bought.any(axis=1), is_bought.any(axis=0))
    if task == "new":
        is_allowed &= ~is_bought
        del scores["repeat"]

    ranks = {}
    for name, matrix in scores.items():
        costs = np.where(is_allowed & (matrix > 0), -matrix, np.inf)
        best_items = np.argpartition(costs, CANDIDATES_PER_SOURCE)[:, :CANDIDATES_PER_SOURCE]
        best_costs = np.take_along_axis(costs, best_items, 1)
        best_ranks = np.where(best_costs < np.inf, best_costs.argsort().argsort(), CANDIDATES_PER_SOURCE)
        ranks[name] = np.full(shape, CANDIDATES_PER_SOURCE, np.uint8)
        np.put_along_axis(ranks[name], best_items, best_ranks, 1)
    users, items = np.nonzero(np.minimum.reduce(list(ranks.values())) < CANDIDATES_PER_SOURCE)

    table = pl.DataFrame(
        {"user": users, "item": items}
        | {name: matrix[users, items] for name, matrix in scores.items()}
        | {f"{name}_rank": matrix[users, items] for name, matrix in ranks.items()}
    )
    table = table.join(summarize_orders(orders, "user", "item"), "user", "left", maintain_order="left")
    table = table.join(summarize_orders(orders, "item", "user"), "item", "left", maintain_order="left")
    if task == "any":
        table = table.join(pairs, ["user", "item"], "left", maintain_order="left")
    table = table.with_columns(
        price_ratio=pl.col("item_price") / pl.col("user_price"),
        growth=(pl.col("item_degree_7") + 1) / (pl.col("item_degree_30") + 1),
        mean_similarity=pl.col("neighbors") / pl.col("user_degree"),
    )
    return Candidates(users, items, table.drop("user", "item").cast(pl.Float32).to_numpy())


def train_ranker(
    orders: pl.DataFrame, end_day: float, shape: tuple[int, int], task: str, seed: int
) -> lightgbm.Booster:
    parts = []
    for period in range(TRAINING_PERIOD_COUNT):
        cutoff_day = end_day - PERIOD_DAYS * (period + 1)
        users, items, features = build_candidates(orders, cutoff_day, shape, task, seed)
        later_orders = orders.filter(pl.col("day").is_between(cutoff_day, cutoff_day + PERIOD_DAYS, "left"))
        labels = build_matrix(later_orders, pl.lit(1), shape).toarray()[users, items] > 0
        is_kept = np.isin(users, users[labels])  # A list without a relevant item has no gradient.
        parts.append((users[is_kept] + period * shape[0], users[is_kept], features[is_kept], labels[is_kept]))
    groups, users, features, labels = map(np.concatenate, zip(*parts, strict=True))
    is_held_out = users % VALIDATION_INTERVAL == 0
    training, validation = (
        lightgbm.Dataset(features[rows], labels[rows], group=np.unique(groups[rows], return_counts=True)[1])
        for rows in (~is_held_out, is_held_out)
    )
    callbacks = [lightgbm.early_stopping(EARLY_STOPPING_ROUNDS)]
    return lightgbm.train(
        RANKER_SETTINGS | {"seed": seed}, training, MAX_TREES, [validation], callbacks=callbacks
    )


def main(orders_path: str, output_path: str, task: str, seed: int) -> None:
    orders = pl.read_parquet(orders_path).with_columns(
        user=pl.col("customer_id").rank("dense").cast(pl.Int64) - 1,
        item=pl.col("product_id").rank("dense").cast(pl.Int64) - 1,
        day=pl.col("ordered_at").dt.epoch("s") / 86_400,
    )
    customers, products = (orders[column].unique().sort() for column in ("customer_id", "product_id"))
    shape = len(customers), len(products)
    end_day = np.floor(orders["day"].max()) + 1
    ranker = train_ranker(orders, end_day, shape, task, seed)
    users, items, features = build_candidates(orders, end_day, shape, task, seed)
    table = pl.DataFrame(
        {"subject": customers[users], "entity": products[items], "score": ranker.predict(features)}
    )
    table = table.with_columns(rank=pl.col("score").rank("ordinal", descending=True).over("subject"))
    table.filter(pl.col("rank") <= TOP).write_parquet(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))
