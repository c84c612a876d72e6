"""The types of the public calls' arguments."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Literal, TypedDict

type Label = str | int
"""The name of an entity, a relation or a concept. An integer is equivalent to its decimal text."""

type Labels = Label | Iterable[Label]
"""One label or several."""

type TimeValue = str | int | float | date | datetime
"""A time in the graph's own format or in an unambiguous one, such as `"2024-03-01"`."""

type Duration = str | int | float | timedelta
"""A length of time such as `"30d"` or `"2 weeks"`, or a number if the graph's times are numbers."""

type FactEnd = Literal["subject", "object"]

type NoveltyFilter = Literal["relation", "pair"]
"""Exclude the entities that the query entity already links with: by the query's relation, or by any."""

type NewcomerOrder = Literal["newest", "facts"]
"""List newcomers by decreasing first-seen time, or by decreasing number of facts."""


class NewcomerOptions(TypedDict, total=False):
    """The keyword arguments of `coldlink.newcomers`."""

    relation: Labels | None
    top: int
    limit: int | None
    offset: int
    order: NewcomerOrder
    until: TimeValue | None
    having: Labels | None
    within: Duration | None
    explain: bool
    new: NoveltyFilter | None
