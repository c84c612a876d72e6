import numpy as np
import polars as pl
import pytest

import coldlink
from coldlink import io
from coldlink.graph import DAY, TimeAxis
from coldlink.io.formatting import describe_entity

JANUARY_1_2024 = 19_723 * DAY
TIMES = [
    JANUARY_1_2024,
    JANUARY_1_2024 + 27 * DAY,
    JANUARY_1_2024 + 3_661,
    JANUARY_1_2024 + 0.25,
    -400_000 * DAY,  # In the year 874.
]
STYLES = [
    *("", "date", "datetime", "datetime-utc", "unix", "unix-ms", "excel"),
    *("%d/%m/%y", "%Y-%m", "%d %b %Y", "%B %d, %Y %I:%M %p", "%A %F", "%Y-%m-%dT%H:%M:%S%.f%#z"),
]


@pytest.mark.parametrize("axis", [TimeAxis(False), *(TimeAxis(True, style) for style in STYLES)], ids=str)
def test_format_times_gives_same_result_on_fast_path(axis):
    for times in [*([time] for time in TIMES), TIMES[:2], TIMES[:3], TIMES]:
        expected = io.format_times(np.array([*times, np.nan]), axis)[:-1]  # The NaN forces the general path.

        actual = io.format_times(np.array(times), axis)

        assert actual.equals(expected, check_dtypes=True, check_names=True)


@pytest.mark.parametrize(
    ("offset", "expected"), [(0, "2024-01"), (DAY, "2024-01-02"), (90.5, "2024-01-01 00:01:30.500")]
)
def test_format_time_extends_pattern_that_is_too_coarse(offset, expected):
    assert io.format_time(JANUARY_1_2024 + offset, TimeAxis(True, "%Y-%m")) == expected


def test_describe_entity_prefers_title_to_typed_id():
    orders = pl.DataFrame({"customer_id": [7], "product_id": [7], "time": [1]})
    graph = coldlink.read(orders, attributes=pl.DataFrame({"product_id": [7], "title": ["Kettle"]}))

    assert [describe_entity(label, graph) for label in ("customer:7", "product:7")] == [
        "customer 7",
        "Kettle",
    ]
