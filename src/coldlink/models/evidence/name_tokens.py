"""The tokens of entity names, numbered in order of first appearance among the entity labels.

Labels are only appended, so a token's id never changes, and each segment of labels is tokenized once.
"""

import re
from array import array
from typing import NamedTuple

import numpy as np
import polars as pl

from coldlink.graph import Graph, Vocabulary
from coldlink.graph.label_segments import LabelSegment, build_segment
from coldlink.io.parsing.sides import get_implicit_types, strip_for_tokens
from coldlink.utils.arrays import Array, compute_offsets

_TOKEN_PATTERN = re.compile(r"[^\W_]+")


class SegmentTokens(NamedTuple):
    """The tokens of the labels of one `LabelSegment`."""

    ids: Array
    """The token ids of all labels, concatenated."""
    offsets: Array
    """[labels + 1]: each label's range of `ids`."""
    new_tokens: pl.Series
    """The tokens that no earlier segment has, in the order of their ids."""


class NameTokens(NamedTuple):
    parts: tuple[SegmentTokens, ...]
    """One for each segment of the entity labels."""
    tokens: Vocabulary
    """The text of each token id, in as many segments."""


def tokenize_name(name: str, implicit_types: tuple[str, ...] = ()) -> list[str]:
    """Return the distinct, case-folded alphanumeric tokens of `name`, in order."""
    if implicit_types:
        name = strip_for_tokens(name, implicit_types)
    return list(dict.fromkeys(_TOKEN_PATTERN.findall(name.casefold())))


def get_name_tokens(view: Graph) -> NameTokens:
    """Return the tokens of the entity labels of `view`. Each segment of labels caches its own."""
    types = get_implicit_types(view)
    name_tokens = None
    for segment in view.entities.segments:
        if (key := (__name__, types)) not in segment.cache:
            segment.cache[key] = _extend_tokens(name_tokens, segment, types)
        name_tokens = segment.cache[key]
    assert name_tokens is not None
    return name_tokens


def _extend_tokens(earlier: NameTokens | None, labels: LabelSegment, types: tuple[str, ...]) -> NameTokens:
    name, known_tokens = f"tokens {types}", earlier and earlier.tokens
    part = labels.derived.get_record(
        name, SegmentTokens, lambda: _number_tokens(labels.text, types, known_tokens)
    )
    token_segment = build_segment(part.new_tokens, len(known_tokens or ()))
    token_segment.derived = labels.derived.get_child(name)
    if earlier is None:
        return NameTokens((part,), Vocabulary(token_segment))
    return NameTokens((*earlier.parts, part), Vocabulary(*earlier.tokens.segments, token_segment))


def _number_tokens(
    labels: pl.Series, types: tuple[str, ...], known_tokens: Vocabulary | None
) -> SegmentTokens:
    local_ids: dict[str, int] = {}
    ids, counts = array("i"), array("i")
    for label in labels:
        tokens = tokenize_name(label, types)
        counts.append(len(tokens))
        ids.extend([local_ids.setdefault(token, len(local_ids)) for token in tokens])
    token_ids, distinct_tokens = np.array(ids, np.int32), list(local_ids)
    if known_tokens:
        global_ids = known_tokens.get_ids(distinct_tokens)
        new_indices = np.flatnonzero(global_ids < 0)
        global_ids[new_indices] = len(known_tokens) + np.arange(len(new_indices))
        token_ids, distinct_tokens = global_ids[token_ids], [distinct_tokens[i] for i in new_indices]
    return SegmentTokens(
        token_ids, compute_offsets(np.array(counts)), pl.Series(distinct_tokens, dtype=pl.String)
    )
