"""The arguments and options that several commands share, and the parsers of their values."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer

from coldlink.exceptions import ColdlinkError

OutputFormat = Literal["table", "csv", "json"]
BenchmarkFormat = Literal["table", "csv", "json", "markdown", "latex"]
ReadOptionValues = dict[str, Any]
"""The read options that the user passed, as keywords for `coldlink.read`. See `add_read_options`."""

SourcesArgument = Annotated[
    list[str], typer.Argument(metavar="SOURCE...", help="A saved model, or fact files.")
]
FactsArgument = Annotated[
    list[str], typer.Argument(metavar="FACTS...", help="Fact files, globs or a directory.")
]
ConceptsOption = Annotated[
    str | None, typer.Option("--concepts", metavar="FILE", help="A table of entity and concept.")
]
FormatOption = Annotated[OutputFormat, typer.Option("--format", help="The output format.")]
BenchmarkFormatOption = Annotated[BenchmarkFormat, typer.Option("--format", help="The output format.")]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, metavar="N", help="The random seed, which determines the result.")
]
NowOption = Annotated[
    str | None,
    typer.Option("--now", metavar="TIME", help="The current time. By default, the step of the latest fact."),
]
SettingsOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override a model setting. Repeatable."),
]
AgainstOption = Annotated[
    str | None,
    typer.Option(
        "--against", metavar="MODEL", help="Add the MRR difference from MODEL, with a paired interval."
    ),
]
SeedsOption = Annotated[int, typer.Option("--seeds", metavar="N", help="The number of fits to average.")]
RecordsOption = Annotated[
    str | None,
    typer.Option("--records", metavar="DIR", help="Save each run in DIR, and skip the runs it contains."),
]
ShotsOption = Annotated[
    int, typer.Option("--shots", min=0, metavar="K", help="The number of support facts per unseen entity.")
]
UntilOption = Annotated[
    str | None, typer.Option("--until", metavar="TIME", help="Exclude the facts at or after this time.")
]
LiveOption = Annotated[
    bool, typer.Option("--live", help="Use the facts up to each query's time, not only up to midnight.")
]
ClusterOption = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run on the workers of a Dask scheduler.")
]
DeviceOption = Annotated[
    str | None,
    typer.Option("--device", metavar="NAME", help="cpu, cuda or cuda:N. By default, a GPU if available."),
]

# The Python parameters whose flag is not their name with hyphens.
_FLAGS_BY_PARAMETER = frozendict(
    models="--model", settings="--set", space="--vary", entities="--entity", bins="--bin", query="--sql"
)


class OptionHelp(NamedTuple):
    metavar: str | None
    """None for a switch, which takes no value."""
    description: str
    parse_values: Callable[[list[str]], Any] | None = None
    """For a repeatable flag, the conversion of its values to the value of the option."""


def _parse_attributes(values: list[str]) -> list[str] | dict[str, str]:
    """Parse the values of `--attributes`: `["movie=movies.csv"]` gives `{"movie": "movies.csv"}`."""
    has_type = [bool(re.match(r"[\w -]+=", value)) and not Path(value).exists() for value in values]
    if not any(has_type):
        return values
    if not all(has_type):
        raise ColdlinkError("--attributes must have the form TYPE=FILE either every time or never.")
    return dict(_split_assignments(values, "--attributes", "TYPE=FILE"))


def _parse_bins(assignments: list[str]) -> dict[str, list[float] | int]:
    """Parse the values of `--bin`: `["stars=2,3.5", "price=4q"]` gives `{"stars": [2, 3.5], "price": 4}`."""
    bins: dict[str, list[float] | int] = {}
    for column, text in _split_assignments(assignments, "--bin", "COLUMN=EDGE"):
        try:
            bins[column] = int(text[:-1]) if text.endswith("q") else [float(edge) for edge in text.split(",")]
        except ValueError:
            raise ColdlinkError(
                f"--bin takes edges such as {column}=2,3.5 or quantiles such as {column}=4q, not {text!r}."
            ) from None
    return bins


# An entry for each field of `io.ReadOptions`, which is too slow to import for `--help`.
READ_OPTION_HELP = frozendict(
    columns=OptionHelp(
        "ROLES",
        "The role of each column: by name (subject=who,time=when) or in order (subject,object,_,time).",
    ),
    time_format=OptionHelp("FORMAT", "A pattern such as %d/%m/%Y, or number, year, unix, unix-ms or excel."),
    encoding=OptionHelp("NAME", "The encoding of text files. By default, UTF-8."),
    separator=OptionHelp("CHAR", "The field delimiter: a character, ::, tab or space."),
    sheet=OptionHelp("NAME", "The sheet of a workbook. By default, the first visible one."),
    skip_bad_rows=OptionHelp(None, "Skip and count invalid rows instead of failing at the first."),
    subject_type=OptionHelp("NAME", "A type, or a column of types, that is part of each subject's identity."),
    object_type=OptionHelp("NAME", "The same for objects, so that customer 7 differs from product 7."),
    aliases=OptionHelp("FILE", "A table of alias and name, for entities with several spellings."),
    concept_separator=OptionHelp("CHAR", "The delimiter of a list of concepts in one cell, or none."),
    attributes=OptionHelp(
        "[TYPE=]FILE", "A table with a row for each entity. Repeatable.", parse_values=_parse_attributes
    ),
    bins=OptionHelp(
        "COLUMN=EDGES",
        "Split each relation by a numeric column, at edges (rating=2,3.5) or quantiles (price=4q).",
        parse_values=_parse_bins,
    ),
    relation_groups=OptionHelp("FILE", "A table of group and relation. A group can be asked as a relation."),
    query=OptionHelp("QUERY", "The query, if the source is a SQLite file or a PostgreSQL URI."),
)


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that it has an option for each entry of `READ_OPTION_HELP`.

    The command declares `read_options: ReadOptionValues`, and receives there the options that were passed.
    """
    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != "read_options"]
    parameters += [_build_parameter(name, option_help) for name, option_help in READ_OPTION_HELP.items()]

    @functools.wraps(command)
    def run_with_read_options(**arguments: Any) -> None:
        read_options = {}
        for name, option_help in READ_OPTION_HELP.items():
            if value := arguments.pop(name):
                read_options[name] = option_help.parse_values(value) if option_help.parse_values else value
        command(**arguments, read_options=read_options)

    # Typer derives the options from these two attributes.
    run_with_read_options.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_with_read_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_with_read_options


def get_flag(parameter_name: str) -> str:
    """Return the flag that corresponds to a parameter of the library."""
    return _FLAGS_BY_PARAMETER.get(parameter_name) or "--" + parameter_name.replace("_", "-")


def parse_settings(assignments: Sequence[str] | None) -> dict[str, Any]:
    """Parse the values of `--set`: `["size=50"]` gives `{"size": 50}`."""
    texts_by_name = _split_assignments(assignments, "--set", "NAME=VALUE", is_setting=True)
    return {name: parse_value(text) for name, text in texts_by_name}


def parse_setting_choices(assignments: Sequence[str] | None) -> dict[str, list[Any]]:
    """Parse the values of `--vary`: `["size=50,100"]` gives `{"size": [50, 100]}`."""
    return {
        name: [parse_value(item) for item in text.split(",")]
        for name, text in _split_assignments(assignments, "--vary", "NAME=A,B", is_setting=True)
    }


def parse_value(text: str) -> Any:
    """Parse `text` as JSON, or as Python's `True` or `False`. Return any other text unchanged."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


def _build_parameter(name: str, option_help: OptionHelp) -> inspect.Parameter:
    option = typer.Option(get_flag(name), metavar=option_help.metavar, help=option_help.description)
    is_switch = option_help.metavar is None
    value_type = bool if is_switch else list[str] | None if option_help.parse_values else str | None
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if is_switch else None,
        annotation=Annotated[value_type, option],
    )


def _split_assignments(
    assignments: Sequence[str] | None, flag: str, syntax: str, is_setting: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield the name and the unparsed value of each `NAME=VALUE`. A name may have only one value."""
    texts_by_name: dict[str, str] = {}
    for assignment in assignments or ():
        name, equals_sign, text = assignment.partition("=")
        if not equals_sign:
            raise ColdlinkError(f"{flag} must have the form {syntax}, not {assignment!r}.")
        if is_setting:
            name = name.replace("-", "_")
        if texts_by_name.setdefault(name, text) != text:
            raise ColdlinkError(f"{flag} was given {name} twice: as {texts_by_name[name]!r} and as {text!r}.")
        yield name, text
