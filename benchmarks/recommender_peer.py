"""Compare the whole job of a shop, from a file of orders to the top 10 for every customer, with a usual peer.

    python3.14 -m venv peer-venv && peer-venv/bin/pip install implicit lightgbm polars
    python benchmarks/recommender_peer.py peer-venv/bin/python orders.parquet

The file is the Online Retail data set (Chen, Sain and Guo, 2012) with its own column names. Lines without a
customer, and returns, are dropped. Both systems read the same file of all orders before the last 30 days,
and nDCG@10 is over the customers in that file who order in those days. coldlink runs the two commands of
docs/shop.md with its defaults, and the peer is `two_stage_recommender.py`. The times are those of whole
processes, with coldlink's kernels already compiled.
"""

import argparse
import resource
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from als_peer import TOP, compute_ndcg

TEST_PERIOD = timedelta(days=30)
TASKS = frozendict(new="Products that are new to the customer", any="Any product")
PAIR_COLUMNS = "customer_id", "product_id"


def split_orders(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the training orders, and the distinct later pairs of their customers."""
    orders = pl.read_parquet(path).filter(pl.col("CustomerID").is_not_null(), pl.col("Quantity") > 0)
    orders = orders.select(
        customer_id="CustomerID",
        product_id="StockCode",
        quantity="Quantity",
        unit_price="UnitPrice",
        ordered_at="InvoiceDate",
    )
    is_training = pl.col("ordered_at") < pl.col("ordered_at").max().dt.truncate("1d") - TEST_PERIOD
    training = orders.filter(is_training)
    test = orders.filter(~is_training).select(PAIR_COLUMNS).unique()
    return training, test.join(training, "customer_id", "semi")


def list_commands(interpreter: str, task: str, seed: int) -> dict[str, list[list[str]]]:
    """Return each system's commands, which read `orders.parquet` and write `top.parquet`."""
    coldlink = [sys.executable, "-m", "coldlink"]
    fit_arguments = f"fit orders.parquet --seed {seed} -o shop.coldlink"
    predict_arguments = f"predict shop.coldlink --all-subjects --top {TOP} -o top.parquet"
    predict_arguments += " --new pair" if task == "new" else ""
    peer_script = str(Path(__file__).resolve().with_name("two_stage_recommender.py"))
    return {
        "implicit and LightGBM": [
            [interpreter, peer_script, "orders.parquet", "top.parquet", task, str(seed)]
        ],
        "coldlink": [coldlink + fit_arguments.split(), coldlink + predict_arguments.split()],
    }


def run_commands(commands: list[list[str]], orders: pl.DataFrame) -> tuple[pl.DataFrame, float, float]:
    """Return the recommendations, the elapsed seconds and the CPU seconds."""
    with TemporaryDirectory() as directory:
        orders.write_parquet(Path(directory, "orders.parquet"))
        start_time, start_cpu_seconds = time.perf_counter(), measure_child_cpu_seconds()
        for command in commands:
            subprocess.run(command, cwd=directory, check=True, stdout=sys.stderr)
        seconds = time.perf_counter() - start_time, measure_child_cpu_seconds() - start_cpu_seconds
        return pl.read_parquet(Path(directory, "top.parquet")), *seconds


def measure_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def evaluate_recommendations(recommendations: pl.DataFrame, relevant_pairs: pl.DataFrame) -> float:
    lists = recommendations.sort("subject", "rank").group_by(customer_id="subject").agg("entity")
    cases = relevant_pairs.group_by("customer_id").agg("product_id").join(lists, "customer_id", "left")
    return compute_ndcg(np.array(cases["entity"].to_list()), cases["product_id"].to_list())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("interpreter", type=Path, help="The Python of the peer's environment.")
    parser.add_argument("orders", type=Path)
    parser.add_argument("--task", action="append", choices=TASKS, help="By default, both.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    training, test = split_orders(arguments.orders)
    print(f"{len(training):,} order lines, {training['customer_id'].n_unique():,} customers\n")
    print("| task | customers tested | system | nDCG@10 | seconds | CPU seconds |")
    print("| --- | ---: | --- | ---: | ---: | ---: |")
    for task in arguments.task or TASKS:
        relevant_pairs = test.join(training, PAIR_COLUMNS, "anti") if task == "new" else test
        for system, commands in list_commands(
            str(arguments.interpreter.absolute()), task, arguments.seed
        ).items():
            recommendations, seconds, cpu_seconds = run_commands(commands, training)
            ndcg = evaluate_recommendations(recommendations, relevant_pairs)
            cells = TASKS[task], f"{relevant_pairs['customer_id'].n_unique():,}", system
            print(f"| {' | '.join(cells)} | {ndcg:.4f} | {seconds:.1f} | {cpu_seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
