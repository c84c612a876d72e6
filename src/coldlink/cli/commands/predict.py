"""The commands that query a model: `predict`, `score` and `newcomers`."""

from typing import Annotated, Any, Literal

import typer

from coldlink.cli.formatting.predictions import print_answers, print_newcomers, print_scores
from coldlink.cli.options import (
    ClusterOption,
    ConceptsOption,
    FormatOption,
    NowOption,
    ReadOptionValues,
    SourcesArgument,
    add_read_options,
)
from coldlink.cli.output_file import OutputOption, resolve_output, write_rows
from coldlink.exceptions import ColdlinkError
lazy from coldlink import io
lazy from coldlink.api.sources import ResolvedSource, open_source, resolve_source
lazy from coldlink.api.streaming import stream_answers
lazy from coldlink.io.parsing.sides import get_implicit_types, strip_fact_types

_DEFAULT_NEWCOMERS_IN_TABLE = 20

InlineFactsOption = Annotated[
    list[tuple[str, str, str, str]] | None,
    typer.Option("--fact", metavar="S R O T", help="An additional fact, for this call only. Repeatable."),
]
FactFileOption = Annotated[
    str | None,
    typer.Option("--facts", metavar="FILE", help="A table of additional facts, for this call only."),
]
RelationsOption = Annotated[
    list[str] | None,
    typer.Option("--relation", metavar="R", help="A relation or group. By default, any. Repeatable."),
]
PastOnlyOption = Annotated[
    bool, typer.Option("--past-only", help="Use only the facts before each query's time.")
]
WithinOption = Annotated[
    str | None,
    typer.Option(
        "--within", metavar="DURATION", help="Add the probability of each link in a window, such as 30d."
    ),
]
ExplainOption = Annotated[bool, typer.Option("--explain", help="Show the evidence for each answer.")]
StrictOption = Annotated[
    bool,
    typer.Option("--strict", help="Stop at a name with no fact and no concept, or a likely misspelling."),
]
NewOption = Annotated[
    Literal["relation", "pair"] | None,
    typer.Option("--new", help="List only links that are new for the relation, or for the pair of entities."),
]


@add_read_options
def run_predict(
    sources: SourcesArgument,
    *,
    subjects: Annotated[
        list[str] | None,
        typer.Option("--subject", metavar="NAME", help="Rank the objects of NAME. Repeatable."),
    ] = None,
    objects: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="NAME", help="Rank the subjects of NAME. Repeatable."),
    ] = None,
    all_subjects: Annotated[
        bool, typer.Option("--all-subjects", help="Rank the objects of every subject, to --output or as CSV.")
    ] = False,
    all_objects: Annotated[
        bool, typer.Option("--all-objects", help="Rank the subjects of every object, likewise.")
    ] = False,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of facts, each without its subject or object.")
    ] = None,
    relations: RelationsOption = None,
    time: Annotated[
        str | None, typer.Option(metavar="T", help="The query's time. By default, the step after --now.")
    ] = None,
    inline_facts: InlineFactsOption = None,
    fact_file: FactFileOption = None,
    query_concepts: Annotated[
        list[str] | None,
        typer.Option("--concept", metavar="CONCEPT", help="A concept of the query entity. Repeatable."),
    ] = None,
    concepts: ConceptsOption = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The number of answers per query.")] = 10,
    within: WithinOption = None,
    past_only: PastOnlyOption = False,
    explain: ExplainOption = False,
    new: NewOption = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="List only these entities. Repeatable.")
    ] = None,
    having: Annotated[
        list[str] | None,
        typer.Option(metavar="CONCEPT", help="List only entities with one of these concepts. Repeatable."),
    ] = None,
    candidates: Annotated[
        Literal["seen", "unseen", "all"],
        typer.Option(help="Rank the entities with a fact, those with only concepts or attributes, or both."),
    ] = "seen",
    strict: StrictOption = False,
    now: NowOption = None,
    cluster: ClusterOption = None,
    output_format: FormatOption = "table",
    output: OutputOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Rank the entities that an entity will link with."""
    if sum(map(bool, (subjects, objects, all_subjects, all_objects, queries is not None))) != 1:
        raise ColdlinkError(
            "Pass exactly one of --subject, --object, --all-subjects, --all-objects and --queries."
        )
    if queries is not None and (relations or time or query_concepts):
        raise ColdlinkError(
            "--relation, --time and --concept apply to a single query. With --queries, put them in tables."
        )
    if query_concepts and (all_subjects or all_objects):
        raise ColdlinkError("--concept applies to --subject or --object. Pass a table as --concepts instead.")
    output_file = resolve_output(output, output_format, read_options, *sources, concepts, queries, fact_file)
    source = resolve_source(sources, concepts, **read_options)
    predictor = source.open_predictor(now)
    options: dict[str, Any] = {
        "relation": _collapse_values(relations),
        "time": time,
        "facts": _combine_additional_facts(source, fact_file, inline_facts),
        "top": top,
        "past_only": past_only,
        "explain": explain,
        "within": within,
        "new": new,
        "among": among or None,
        "having": having or None,
        "candidates": candidates,
        "strict": strict,
        "cluster": cluster,
    }
    if all_subjects or all_objects:
        chunks = stream_answers(predictor.snapshot, "subject" if all_subjects else "object", **options)
        write_rows(chunks, output_file, output_format, predictor.graph.axis)
        return

    # Parsed here, because the titles need the queries too, and a pipe can be read only once.
    if queries is None:
        query_table = io.read_queries(_build_title_rows(subjects, relations, objects), predictor.graph)
        options |= {"subject": _collapse_values(subjects), "object": _collapse_values(objects)}
    else:
        query_table = io.read_queries(source.attach_options(queries), predictor.graph)
        options["queries"] = io.ParsedQueries(query_table)
    if query_concepts:
        query_entities = query_table["subject"].fill_null(query_table["object"])
        options["concepts"] = dict.fromkeys(query_entities, query_concepts)
    answers = predictor.predict(**options)
    if output_file is None and output_format == "table":
        print_answers(answers, strip_fact_types(query_table, predictor.graph), within, predictor.graph.axis)
    else:
        write_rows(answers, output_file, output_format, predictor.graph.axis)


@add_read_options
def run_score(
    sources: SourcesArgument,
    *,
    pairs: Annotated[str, typer.Option(metavar="FILE", help="A table of the facts to score.")],
    ask: Annotated[
        Literal["subject", "object"], typer.Option(help="The end that is scored as the answer.")
    ] = "object",
    inline_facts: InlineFactsOption = None,
    fact_file: FactFileOption = None,
    concepts: ConceptsOption = None,
    within: WithinOption = None,
    past_only: PastOnlyOption = False,
    strict: StrictOption = False,
    now: NowOption = None,
    output_format: FormatOption = "table",
    output: OutputOption = None,
    read_options: ReadOptionValues,
) -> None:
    """Score each fact in a table."""
    output_file = resolve_output(output, output_format, read_options, *sources, concepts, pairs, fact_file)
    source = resolve_source(sources, concepts, **read_options)
    predictor = source.open_predictor(now)
    scores = predictor.score(
        source.attach_options(pairs),
        facts=_combine_additional_facts(source, fact_file, inline_facts),
        past_only=past_only,
        within=within,
        ask=ask,
        strict=strict,
    )
    if output_file is None and output_format == "table":
        print_scores(scores, within, predictor.graph.axis)
    else:
        write_rows(scores, output_file, output_format, predictor.graph.axis)


@add_read_options
def run_newcomers(
    sources: SourcesArgument,
    *,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The earliest first-seen time. By default, 7 time steps ago."),
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Exclude the entities first seen at or after this time."),
    ] = None,
    having: Annotated[
        list[str] | None,
        typer.Option(metavar="CONCEPT", help="List only newcomers with one of these concepts. Repeatable."),
    ] = None,
    relations: RelationsOption = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The number of links per direction.")] = 3,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="List only the first N newcomers. "
            f"By default, {_DEFAULT_NEWCOMERS_IN_TABLE} in a table and otherwise all.",
        ),
    ] = None,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="Skip the first N newcomers.")] = 0,
    order: Annotated[
        Literal["newest", "facts"], typer.Option(help="List first the newest, or those with the most facts.")
    ] = "newest",
    within: WithinOption = None,
    explain: ExplainOption = False,
    new: NewOption = None,
    concepts: ConceptsOption = None,
    now: NowOption = None,
    output_format: FormatOption = "table",
    output: OutputOption = None,
    read_options: ReadOptionValues,
) -> None:
    """List the entities first seen recently, and predict their links."""
    output_file = resolve_output(output, output_format, read_options, *sources, concepts)
    predictor = open_source(sources, concepts, now=now, **read_options)
    prints_table = output_file is None and output_format == "table"
    if limit is None and prints_table:
        limit = _DEFAULT_NEWCOMERS_IN_TABLE
    links = predictor.newcomers(
        since,
        until=until,
        having=having or None,
        relation=relations or None,
        top=top,
        limit=limit,
        offset=offset,
        order=order,
        within=within,
        explain=explain,
        new=new,
    )
    if prints_table:
        print_newcomers(links, within, predictor.graph.axis, bool(get_implicit_types(predictor.graph)))
    else:
        write_rows(links, output_file, output_format, predictor.graph.axis)


def _collapse_values(values: list[str] | None) -> str | list[str] | None:
    """Return the distinct values of a repeatable option: None for none, and the value itself for one."""
    distinct_values = list(dict.fromkeys(values or ()))
    return distinct_values[0] if len(distinct_values) == 1 else distinct_values or None


def _build_title_rows(
    subjects: list[str] | None, relations: list[str] | None, objects: list[str] | None
) -> list[tuple[str | None, ...]]:
    """Return a query for each distinct subject or object, with all `relations` as one label."""
    relation = " or ".join(dict.fromkeys(relations or ())) or None
    if subjects:
        return [(subject, relation, None, None) for subject in dict.fromkeys(subjects)]
    return [(None, relation, object, None) for object in dict.fromkeys(objects or ())]


def _combine_additional_facts(
    source: ResolvedSource, fact_file: str | None, inline_facts: list[tuple[str, str, str, str]] | None
) -> io.TableSource | None:
    """Return the facts of `--facts` and `--fact` as one source."""
    if fact_file is None:
        return inline_facts or None
    file_source = source.attach_options(fact_file)
    return [file_source, inline_facts] if inline_facts else file_source
