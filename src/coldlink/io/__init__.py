"""Input and output: reading tables into graphs, formatting times and labels, and the model file."""

from coldlink.io.formatting import format_entities, format_time, format_times, to_display_axis
from coldlink.io.options import ParsedQueries, ReadKeywords, ReadOptions, SourceWithOptions, TableSource
from coldlink.io.parsing.durations import format_duration, parse_duration
from coldlink.io.parsing.labels import read_labels
from coldlink.io.parsing.timestamps import parse_time
from coldlink.io.readers.aliases import apply_aliases
from coldlink.io.readers.concepts import read_concepts
from coldlink.io.readers.facts import read_facts, read_facts_with_graph
from coldlink.io.readers.graph import read_graph
from coldlink.io.readers.queries import read_queries
from coldlink.io.readers.relation_groups import apply_relation_groups
from coldlink.io.serialization import ModelFile, is_model_file, read_model, write_model
from coldlink.io.spelling import find_closest_labels
from coldlink.io.suggestions import suggest_names
from coldlink.io.summary import summarize
from coldlink.utils.filesystem import locked

__all__ = [
    "ModelFile",
    "ParsedQueries",
    "ReadKeywords",
    "ReadOptions",
    "SourceWithOptions",
    "TableSource",
    "apply_aliases",
    "apply_relation_groups",
    "find_closest_labels",
    "format_duration",
    "format_entities",
    "format_time",
    "format_times",
    "is_model_file",
    "locked",
    "parse_duration",
    "parse_time",
    "read_concepts",
    "read_facts",
    "read_facts_with_graph",
    "read_graph",
    "read_labels",
    "read_model",
    "read_queries",
    "suggest_names",
    "summarize",
    "to_display_axis",
    "write_model",
]
