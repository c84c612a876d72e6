"""A family of synthetic interaction logs, in which users choose items. Each seed also draws the log's kind.

Users and items belong to hidden groups. The kinds differ in how far a group decides a choice, whether
concepts reveal the groups, whether pairs repeat, how items age, and whether times are days or seconds.
"""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from coldlink.graph import DAY, Graph, TimeAxis
from coldlink.utils.arrays import Array, compute_run_positions

# Each choice is among this many items, which are drawn by popularity.
_OFFER_SIZE = 24
# This share of the entities exist from the start. The others arrive at a uniform rate.
_INITIAL_SHARE = 0.3
_MEAN_SECONDS_BETWEEN_CHOICES = 60


class LogKind(NamedTuple):
    user_count: int
    item_count: int
    group_count: int
    day_count: int
    group_preference: float
    """How many times likelier a user chooses an item of their own group."""
    popularity_spread: float
    """The standard deviation of an item's log popularity."""
    item_lifetime: float
    """The days over which an item's popularity decays by the factor e."""
    user_lifetime: float
    """The mean number of days from a user's arrival to a session."""
    session_size: int
    has_time_of_day: bool
    repeat_share: float
    """The share of the choices that repeat an earlier one. If it is 0, no pair repeats even by chance."""
    sequel_share: float
    """The share of the choices that are the sequel of the previous item."""
    user_concept_accuracy: float | None
    """The probability that a user's concept names their group, or None if users have no concept."""
    item_concept_accuracy: float | None

    @classmethod
    def sample(cls, fact_count: int, rng: np.random.Generator) -> Self:
        def choose[T](*values: T) -> T:
            return values[rng.integers(len(values))]

        day_count = choose(60, 120, 400)
        return cls(
            user_count=fact_count // choose(5, 12, 30),
            item_count=fact_count // choose(8, 20, 50),
            group_count=choose(2, 4, 8, 16),
            day_count=day_count,
            group_preference=choose(10, 100, 1_000),
            popularity_spread=choose(0.3, 0.8, 1.3),
            item_lifetime=day_count * choose(0.1, 10, 10),
            user_lifetime=day_count * choose(0.02, 0.2, 1),
            session_size=choose(1, 1, 3, 8),
            has_time_of_day=choose(False, True),
            repeat_share=choose(0, 0, 0.01, 0.3, 0.7),
            sequel_share=choose(0, 0, 0.3),
            user_concept_accuracy=choose(None, 0.0, 0.8, 1.0, 1.0),
            item_concept_accuracy=choose(None, 0.0, 0.8, 1.0, 1.0),
        )


def generate_log(fact_count: int, seed: int, **kind_overrides: object) -> Graph:
    """Return a log of at most `fact_count` facts. `kind_overrides` replace fields of the drawn `LogKind`."""
    rng = np.random.default_rng(seed)
    kind = LogKind.sample(fact_count, rng)._replace(**kind_overrides)  # type: ignore[arg-type]
    user_groups, item_groups = (
        rng.integers(kind.group_count, size=n) for n in (kind.user_count, kind.item_count)
    )
    users, times = _sample_sessions(kind, fact_count, rng)
    items = _choose_items(kind, user_groups[users], item_groups, times / DAY, rng)
    _add_repeats_and_sequels(kind, users, items, rng)

    facts = pl.DataFrame(
        {"subject": users, "relation": "chose", "object": items, "time": times}
    ).with_columns(subject=pl.format("u{}", "subject"), object=pl.format("i{}", "object"))
    if not kind.repeat_share:
        facts = facts.unique(["subject", "object"], keep="first", maintain_order=True)
    concept_tables = [
        _reveal_groups(prefix, groups, accuracy, rng)
        for prefix, groups, accuracy in (
            ("u", user_groups, kind.user_concept_accuracy),
            ("i", item_groups, kind.item_concept_accuracy),
        )
        if accuracy is not None
    ]
    return Graph.from_tables(
        facts, pl.concat(concept_tables) if concept_tables else None, TimeAxis(calendar=True)
    )


def _sample_arrival_days(count: int, day_count: int, rng: np.random.Generator) -> Array:
    return rng.uniform(0, day_count, count) * (rng.random(count) > _INITIAL_SHARE)


def _sample_sessions(kind: LogKind, fact_count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the user and the time in seconds of each choice, sorted by both."""
    activity = rng.lognormal(size=kind.user_count)
    users = rng.choice(kind.user_count, fact_count // kind.session_size, p=activity / activity.sum())
    arrival_days = _sample_arrival_days(kind.user_count, kind.day_count, rng)[users]
    days = arrival_days + rng.exponential(kind.user_lifetime, len(users)) % (kind.day_count - arrival_days)
    delays = rng.exponential(_MEAN_SECONDS_BETWEEN_CHOICES, (len(users), kind.session_size)).cumsum(axis=1)
    resolution = 1 if kind.has_time_of_day else DAY
    times = (DAY * days[:, None] + delays).ravel() // resolution * resolution
    users = users.repeat(kind.session_size)
    order = np.lexsort((times, users))
    return users[order], times[order]


def _choose_items(
    kind: LogKind, groups: Array, item_groups: Array, days: Array, rng: np.random.Generator
) -> Array:
    """Return an item for each choice, which a user of one of `groups` makes on one of `days`."""
    popularity = rng.lognormal(sigma=kind.popularity_spread, size=kind.item_count)
    offers = rng.choice(
        kind.item_count, (len(days), _OFFER_SIZE * kind.group_count), p=popularity / popularity.sum()
    )
    ages = days[:, None] - _sample_arrival_days(kind.item_count, kind.day_count, rng)[offers]
    utilities = (
        np.log(kind.group_preference) * (item_groups[offers] == groups[:, None]) - ages / kind.item_lifetime
    )
    utilities = np.where(ages < 0, -np.inf, utilities + rng.gumbel(size=offers.shape))
    return offers[np.arange(len(days)), utilities.argmax(axis=1)]


def _add_repeats_and_sequels(kind: LogKind, users: Array, items: Array, rng: np.random.Generator) -> None:
    """Replace some `items` with an earlier one of the same user, or with the sequel of the previous one."""
    positions = compute_run_positions(users)
    distances = np.minimum(rng.zipf(1.5, len(users)), positions)
    repeat_draws, sequel_draws = rng.random((2, len(users)))
    for row in np.flatnonzero(positions):
        if repeat_draws[row] < kind.repeat_share:
            items[row] = items[row - distances[row]]
        elif sequel_draws[row] < kind.sequel_share:
            items[row] = (items[row - 1] + 1) % kind.item_count


def _reveal_groups(prefix: str, groups: Array, accuracy: float, rng: np.random.Generator) -> pl.DataFrame:
    """Return a concept table in which each entity has one concept: that of its group, or a random one."""
    concepts = np.where(rng.random(len(groups)) < accuracy, groups, rng.permutation(groups))
    return pl.DataFrame({"entity": np.arange(len(groups)), "concept": concepts}).select(
        entity=pl.format(prefix + "{}", "entity"), concept=pl.format(prefix + " group {}", "concept")
    )
