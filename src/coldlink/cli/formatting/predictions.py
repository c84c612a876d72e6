"""The layout of predictions: a title for each query or newcomer, its links, and each link's reasons."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

lazy import polars as pl

from coldlink.cli.output import format_percentage, format_table, print_lines
from coldlink.utils.text import format_count
lazy from coldlink.api.display import convert_row_times
lazy from coldlink.graph import TimeAxis

type Row = Mapping[str, Any]
"""A row of a result table, by column name."""

_ANY_RELATION_TEXT = "any relation"
_TITLE_HEADINGS = frozendict(entity_title="title", subject_title="subject title", object_title="object title")


def print_answers(answers: pl.DataFrame, queries: pl.DataFrame, within: str | None, axis: TimeAxis) -> None:
    """Print the result of `Predictor.predict` for `queries`, a table from `io.read_queries`."""
    answers_by_query = answers.partition_by("query", as_dict=True)
    for index, query in enumerate(queries.iter_rows(named=True)):
        if index:
            print()
        if (index,) not in answers_by_query:
            print_lines(["No candidate entities."], _format_query(query))
            continue
        rows = convert_row_times(answers_by_query[index,].to_dicts(), axis)
        title = f"{_format_query(query)} | {rows[0]['time']}"
        if not rows[0]["query_known"]:
            title += " (unknown name: no fact or concept)"
        print_lines(format_links(rows, ["rank", "entity"], within), title)


def print_scores(scores: pl.DataFrame, within: str | None, axis: TimeAxis) -> None:
    """Print the result of `Predictor.score`."""
    rows = convert_row_times(scores.to_dicts(), axis)
    print_lines(format_links(rows, ["subject", "relation", "object", "time"], within))


def print_newcomers(
    links: pl.DataFrame, within: str | None, axis: TimeAxis, is_two_sided: bool = False
) -> None:
    """Print the result of `Predictor.newcomers`: the profile of each newcomer, then its links."""
    keys = ["newcomer", "asked_for"] if is_two_sided else ["newcomer"]  # Both sides may have one id.
    for index, newcomer_links in enumerate(links.partition_by(keys)):
        if index:
            print()
        rows = convert_row_times(newcomer_links.to_dicts(), axis)
        profile = rows[0]
        lines = [
            *format_profile(profile),
            "",
            f"Likeliest links at {profile['time']}:",
            *format_links(rows, ["subject", "relation", "object"], within),
        ]
        fact_count = format_count(profile["facts"], "fact")
        title = f"{profile['newcomer']}: first seen {profile['first_seen']}, {fact_count}"
        print_lines([f"  {line}".rstrip() for line in lines], title)


def format_profile(profile: Row) -> Iterator[str]:
    """Yield the concepts and latest facts in a row of `Predictor.newcomers`."""
    if profile["concepts"]:
        yield f"concepts: {', '.join(profile['concepts'])}"
    yield from map(_format_fact, profile["latest_facts"])


def format_links(rows: Sequence[Row], leading_columns: Sequence[str], within: str | None) -> Iterator[str]:
    """Yield a table of scored links, with the reasons of each link indented below it.

    Args:
        rows: Rows of `Predictor.predict` or `Predictor.score`.
        leading_columns: The columns that identify a link. The probability, or else the score, follows them.
        within: The window length of `link_probability` as the user typed it, if the rows have that column.
    """
    columns = {name: [row[name] for row in rows] for name in leading_columns}
    for name, heading in _TITLE_HEADINGS.items():
        if any(row.get(name) for row in rows):
            columns[heading] = [row[name] or "" for row in rows]
    if "relation" in columns:
        columns["relation"] = [relation or _ANY_RELATION_TEXT for relation in columns["relation"]]
    if any(row["probability"] is not None for row in rows):
        columns["probability"] = [format_percentage(row["probability"]) for row in rows]
    else:
        columns["score"] = [row["score"] for row in rows]
    window_column = f"within {within}"
    if within is not None:
        columns[window_column] = [format_percentage(row["link_probability"]) for row in rows]
    if any(row["known"] for row in rows):
        columns["known"] = [row["known"] for row in rows]
    # Last, and apart from the link, because no other column refers to this relation.
    if any(row.get("likeliest_relation") for row in rows):
        columns["likeliest relation"] = [row["likeliest_relation"] for row in rows]
    header, *lines = format_table(
        list(columns),
        zip(*columns.values(), strict=True),
        right_aligned=("rank", "probability", "score", window_column),
    )
    yield header
    for row, line in zip(rows, lines, strict=True):
        yield line
        for reason in row.get("reasons") or ():
            yield f"        {reason['words']}"
            yield from (f"          {_format_fact(fact)}" for fact in reason["facts"])


def _format_fact(fact: Row) -> str:
    return f"{fact['time']}  {fact['subject']} | {fact['relation']} | {fact['object']}"


def _format_query(query: Row) -> str:
    return f"{query['subject'] or '?'} | {query['relation'] or _ANY_RELATION_TEXT} | {query['object'] or '?'}"
