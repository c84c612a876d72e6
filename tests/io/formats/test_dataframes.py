import pandas as pd
import polars as pl
import pytest

from coldlink import ColdlinkError


def test_open_tables_reads_every_in_memory_container(frame, expected_facts, read, facts_of):
    frame_with_dates = frame.with_columns(pl.col("time").str.to_date())
    sources = {
        "polars": frame,
        "polars, lazy": frame.lazy(),
        "polars, dates": frame_with_dates,
        "polars, categorical": frame.cast({"subject": pl.Categorical}),
        "pandas": frame.to_pandas(),
        "pandas, dates": frame_with_dates.to_pandas(),
        "pandas, no header": pd.DataFrame(frame.rows()),
        "pandas, index": frame.to_pandas().set_index("subject"),
        "pandas, categorical": frame.to_pandas().astype("category"),
        "pandas, object": frame.to_pandas().astype(object),
        "pandas, Python strings": frame.to_pandas().astype("string[python]"),
        "pandas, Arrow": frame_with_dates.to_pandas(use_pyarrow_extension_array=True),
        "tuples": frame.rows(),
        "dicts": frame.to_dicts(),
        "dict of columns": frame.to_dict(as_series=False),
        "list of frames": [frame[:1], frame[1:].to_pandas()],
    }

    actual = {name: facts_of(read(source)) for name, source in sources.items()}

    assert actual == dict.fromkeys(sources, expected_facts)


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "dateutil/Asia/Tokyo", "+05:30"])
def test_open_frame_reads_nullable_and_zoned_pandas_columns(zone, read):
    times = pd.to_datetime([1_700_000_000, 1_700_090_000, None], unit="s", utc=True).tz_convert(zone)
    subjects = pd.array([2**60 + 1, None, 7], "Int64")
    frame = pd.DataFrame({"subject": subjects, "object": 8, "time": times})

    graph = read(frame, skip_bad_rows=True)

    assert set(graph.entities.text) == {str(2**60 + 1), "8"}
    assert graph.facts.get_visible().time.tolist() == [1_700_000_000]


def test_open_records_rejects_item_that_is_not_a_row(frame, read):
    with pytest.raises(ColdlinkError, match="row 1: expected a tuple of cells, but found '5'"):
        read([frame.row(0), 5])
