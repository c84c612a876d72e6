"""Long tables are read in batches and with encoded labels, which must change no result and no message."""

import gzip
import zipfile
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlink import ColdlinkError, io
from coldlink.io import limits
from coldlink.io.formats import delimited_body, table, text
from coldlink.io.readers.graph import read_graph_with_reports
from coldlink.utils.logging import capture_warnings

# The first batch must have the rows from which the header and the separator are detected.
HEAD_ROWS = "".join(f"u{i % 9},Visit,p{i % 7},2024-04-{1 + i % 3:02},{i % 5}\n" for i in range(110))
HEADER = "subject,relation,object,time,rating\n"
ROW = "Ada,Visit,Kenya,2024-04-28,1\n"

messy_lines = st.lists(
    st.sampled_from(
        [
            ROW,
            " Ada ,Visit,Jose\u0301,2024-04-29,2\r\n",
            "'=1,Visit ,p1, 2024-04-01,3,\n",
            '"Okoro, Ada",Pay,"a ""b""",2024-04-28,4\n',
            'Ada,Pay,Kenya,2024-04-28,"open\n',
            'closed"\n',
            '"Two\n',
            'lines",Pay,Kenya,2024-04-28,1\n',
            "\n",
            ",,,,\n",
            "Short,Visit\n",
            "Lost,Visit,,2024-04-28,1\n",
            "?,Visit,Kenya,2024-04-28,1\n",
            "Late,Visit,Kenya,soon,1\n",
            "Timeless,Visit,Kenya,,1\n",
            "x" * 200 + ",Visit,Kenya,2024-04-28,1\n",
        ]
    ),
    max_size=12,
)


@contextmanager
def lower_thresholds():
    with (
        patch.multiple(limits, UNSTREAMED_BYTES=8_000, MIN_ROWS_TO_ENCODE=1),
        patch.multiple(text, _CHARACTERS_PER_BLOCK=1, _BYTES_PER_BATCH=150),
        patch.object(table, "_REPETITION_SAMPLE_SIZE", 50),
        patch.object(delimited_body, "_MIN_LINES_FOR_CSV_READER", 1),
    ):
        yield


def describe_read(source, **options):
    """Return all that a read gives: its graph, reports and warnings, or its error."""
    try:
        with capture_warnings() as warnings:
            graph, reports = read_graph_with_reports(source, None, io.ReadOptions(**options))
    except ColdlinkError as error:
        return str(error)
    labels = graph.entities.text.to_list(), graph.relations.text.to_list()
    facts = graph.decode_facts(graph.facts.get_visible()).rows()
    return labels, facts, graph.decode_concepts().rows(), graph.conventions, graph.axis, reports, warnings


def assert_same_read(source, **options):
    expected = describe_read(source, **options)
    with lower_thresholds():
        assert describe_read(source, **options) == expected
    return expected


@given(messy_lines, st.booleans())
def test_messy_rows_give_same_result(tmp_path_factory, lines, skip_bad_rows):
    path = tmp_path_factory.getbasetemp() / "messy.csv"
    path.write_bytes((HEADER + HEAD_ROWS + "".join(lines)).encode())

    with patch.multiple(limits, MAX_LABEL_BYTES=100, MAX_LINE_BYTES=250):
        assert_same_read(path, skip_bad_rows=skip_bad_rows)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("user,relation,item,time,rating\n", {"aliases": {"u1": "Ada"}}),
        ("subject,relation,object,time,subject_tags\n", {}),
        ("subject,other,object,time,rating\n", {"bins": {"rating": [2]}}),
        (HEADER, {"subject_type": "rating", "object_type": "country", "aliases": {"p1": "Kenya"}}),
        (HEADER, {"bins": {"rating": 2}, "relation_groups": {"All": ["Visit"]}}),
        ("", {"columns": "subject,relation,object,time,_"}),
    ],
)
def test_read_options_give_same_result_for_several_files(write, header, options):
    paths = [write(header + rows, f"{i}.csv") for i, rows in enumerate([ROW, HEAD_ROWS * 2 + ROW, ROW])]

    assert not isinstance(assert_same_read(paths, **options), str)


def test_table_without_header_gives_same_result(write):
    rows = "".join(line.rpartition(",")[0] + "\n" for line in HEAD_ROWS.splitlines())

    assert not isinstance(assert_same_read(write(rows * 2)), str)


def test_zip_members_are_streamed_in_turn(tmp_path):
    with zipfile.ZipFile(tmp_path / "facts.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, HEADER + HEAD_ROWS * 2 + ROW.replace("Ada", name))

    (entities, _), *_ = assert_same_read(tmp_path / "facts.zip")

    assert {"a.csv", "b.csv"} <= set(entities)


def test_error_in_later_batch_has_same_message(write):
    content = (HEADER + HEAD_ROWS + "".join(ROW.replace("Ada", f"{i**5}") for i in range(300))).encode()

    assert "line 412, is not utf-8" in assert_same_read(write(content + b"\xff\n"))
    assert "truncated or damaged" in assert_same_read(write(gzip.compress(content)[:-8] + bytes(8)))


def test_size_limit_counts_kept_cells_of_streamed_text(write, read, monkeypatch):
    monkeypatch.setattr(limits, "get_max_file_bytes", lambda: 100_000)
    long_name = "x" * 5_000

    with lower_thresholds():
        assert len(read(write(HEADER + HEAD_ROWS + ROW.replace("Ada", long_name) * 40)).facts) > 1
        with pytest.raises(ColdlinkError, match="over the limit"):
            read(
                write(HEADER + HEAD_ROWS + "".join(ROW.replace("Ada", f"{long_name}{i}") for i in range(40)))
            )
