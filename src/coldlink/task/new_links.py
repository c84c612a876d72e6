"""The new-link protocol: rank the objects that a subject lacks, and score the list against its next ones."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coldlink.graph import Graph, Queries
from coldlink.graph.relations import ANY_RELATION, to_directed_relation
from coldlink.task.answer_sides import iter_side_queries
from coldlink.task.ranking import TopK, predict_top_k
from coldlink.task.scores import Scorer
from coldlink.task.walk_forward import WalkForwardSplit

LIST_LENGTH = 10
HISTORY_SIZES = (1, 3, 10)
"""The values of K: a new subject is queried just after its K-th distinct object."""
KNOWN_GROUP = "known"
"""The group of the subjects that have a fact before the cutoff. They are queried at the cutoff."""

_MAX_RELEVANT_OBJECTS = 20
_MAX_CASES_PER_GROUP = 700


@dataclass(frozen=True, eq=False)
class NewLinkStep:
    """The cases that share a view: the facts before `horizon`."""

    horizon: float
    queries: Queries

    def predict_lists(self, scorer: Scorer, view: Graph) -> TopK:
        """Return the best `LIST_LENGTH` objects of each query that its subject does not have yet."""
        ((_, queries),) = iter_side_queries(view, replace(self.queries, new="direction"))
        return predict_top_k(scorer, view, queries, LIST_LENGTH)


def build_cases(split: WalkForwardSplit, seed: int) -> pl.DataFrame:
    """Return a row for each case, sorted by `horizon`. `seed` samples the cases, and orders equal times.

    The columns are `history` (K as text, or `KNOWN_GROUP`), `subject`, `horizon`, the query's `time`, and two
    lists of objects: `seen` before the horizon, and `relevant`, the next new ones that exist at the horizon.
    """
    rng = np.random.default_rng(seed)
    facts = pl.DataFrame(vars(split.graph.facts.get_visible())).filter(pl.col("subject") != pl.col("object"))
    pairs = (
        facts[rng.permutation(len(facts))]
        .sort("time", maintain_order=True)
        .unique(["subject", "object"], keep="first", maintain_order=True)
        .select("subject", "object", pair_time="time", object_time=pl.col("time").min().over("object"))
    )
    is_new_subject = pl.col("pair_time").min().over("subject") >= split.cutoff_time
    known_subjects = pairs.filter(~is_new_subject).select(pl.col("subject").unique(maintain_order=True))
    groups = {KNOWN_GROUP: known_subjects.with_columns(horizon=split.cutoff_time, time=split.cutoff_time)}
    axis = split.graph.axis
    for size in HISTORY_SIZES:
        last_pairs = pairs.filter(is_new_subject, pl.int_range(pl.len()).over("subject") == size - 1)
        times = last_pairs["pair_time"].to_numpy()
        groups[str(size)] = last_pairs.select(
            "subject",
            horizon=np.nextafter(times, np.inf),
            time=times + 1 if axis.binned else np.array([axis.get_next_step(time) for time in times]),
        )

    is_seen = pl.col("pair_time") < pl.col("horizon")
    is_relevant = ~is_seen & (pl.col("object_time") < pl.col("horizon"))
    tables = []
    for history, subjects in groups.items():
        cases = (
            pairs.join(subjects, on="subject", maintain_order="left")
            .group_by("subject", "horizon", "time", maintain_order=True)
            .agg(
                seen=pl.col("object").filter(is_seen),
                relevant=pl.col("object").filter(is_relevant).head(_MAX_RELEVANT_OBJECTS),
            )
            .filter(pl.col("relevant").list.len() > 0)
            .with_columns(history=pl.lit(history))
        )
        tables.append(cases[rng.permutation(len(cases))[:_MAX_CASES_PER_GROUP]])
    return pl.concat(tables, how="vertical_relaxed").sort("horizon", maintain_order=True)


def list_steps(split: WalkForwardSplit, cases: pl.DataFrame) -> list[NewLinkStep]:
    """Group `cases` by horizon, in order. A query is for any relation, unless training had only one."""
    relation = to_directed_relation(0 if len(split.training_graph.relations) == 1 else ANY_RELATION)
    steps = []
    for (horizon,), rows in cases.group_by("horizon", maintain_order=True):
        queries = Queries(
            np.array(rows["subject"], np.int32),
            np.full(len(rows), relation, np.int32),
            np.array(rows["time"]),
        )
        steps.append(NewLinkStep(horizon, queries))
    return steps
