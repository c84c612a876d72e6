"""The choice of the baselines that suit a graph."""

import polars as pl

from coldlink.backtesting.queries import UNTYPED_SIDE_NAMES, get_side_names
from coldlink.graph import Graph
from coldlink.utils.logging import warn
from coldlink.utils.messages import Parameter

UNIVERSAL_BASELINES = ("recurrency", "popularity", "trending")
# Selecting the settings of `item-knn` and `als` takes many fits, which would dominate a larger backtest.
MAX_COLLABORATIVE_FACTS = 2_000_000
# They also read all facts again for each horizon, and a live backtest may have one for each test fact.
MAX_COLLABORATIVE_HORIZONS = 2_000


def choose_baselines(training_graph: Graph, live_horizon_count: int = 0) -> list[str]:
    """Return the names of the baselines to add to `UNIVERSAL_BASELINES`, without reading a test fact."""
    facts = training_graph.facts.get_visible()
    names = []
    if pl.DataFrame({"subject": facts.subject, "object": facts.object}).is_duplicated().any():
        names.append("edgebank")
    # Collaborative filtering ignores relations, so it suits only a table of interactions.
    has_sides = get_side_names(training_graph) != UNTYPED_SIDE_NAMES
    if (has_sides or len(training_graph.relations) == 1) and len(facts) <= MAX_COLLABORATIVE_FACTS:
        if live_horizon_count <= MAX_COLLABORATIVE_HORIZONS:
            names += ["item-knn", "als"]
        else:
            warn(
                t"The baselines item-knn and als are omitted: they are slow on {live_horizon_count:,} "
                t"distinct times. Add them to {Parameter('models')} to run them."
            )
    return names
