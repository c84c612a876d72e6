import io

import polars as pl
import pyarrow.parquet as pq
import pytest

from coldlink.io.formats.parquet_footer import read_parquet_sizes


@pytest.mark.parametrize("use_pyarrow", [False, True])
def test_read_parquet_sizes_equals_pyarrow_metadata(use_pyarrow):
    index = pl.int_range(2_000)
    frame = pl.select(text=index.cast(pl.String) + "x" * 50, nested=pl.struct(a=index % 2 == 0, b=index / 2))
    file = io.BytesIO()
    frame.write_parquet(file, row_group_size=100, use_pyarrow=use_pyarrow)
    metadata = pq.read_metadata(file)
    expected = {"text": 0, "nested": 0}
    for row_group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(row_group.column, range(row_group.num_columns)):
            size = max(chunk.total_uncompressed_size, 4 * chunk.num_values)
            expected[chunk.path_in_schema.partition(".")[0]] += size

    assert read_parquet_sizes(file) == (2_000, expected)


@pytest.mark.parametrize(
    "footer", [b"", b"\x00", b"\x18\x7fabc", b"\x1c" * 5_000, b"\x19\xf1\xff\xff\xff\x7f"]
)
def test_read_parquet_sizes_rejects_malformed_footer(footer):
    with pytest.raises(ValueError, match="footer is malformed"):
        read_parquet_sizes(io.BytesIO(b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"))
