"""Comparing labels without their case and accents. A label in that form is *folded*."""

import unicodedata
from typing import NamedTuple

import numpy as np
import polars as pl

from coldlink.graph import Vocabulary
from coldlink.utils.arrays import Array, find_matches

# The marks of other scripts, such as the vowel signs of Devanagari, are letters and not accents.
_ACCENTS = range(0x300, 0x370)
_ACCENT_PATTERN = f"[{chr(_ACCENTS[0])}-{chr(_ACCENTS[-1])}]"
# Lower-case letters that Unicode does not decompose. Escapes stand for the dotless i and both sigmas.
_BASE_LETTERS = frozendict(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "\u03c2": "\u03c3"}
)
_TRANSLATION = frozendict(str.maketrans(dict(_BASE_LETTERS)) | dict.fromkeys(_ACCENTS))
# Up to this many labels, a Python loop is faster than polars expressions.
_MAX_LOOP_LABELS = 200
_HASH_PROBE = "A label that is too long for polars to store inline"


class _HashIndex(NamedTuple):
    hashes: Array
    """The sorted hashes of some folded labels."""
    rows: Array
    """The index of each hash's label."""

    @classmethod
    def from_labels(cls, labels: pl.Series) -> _HashIndex:
        hashes = fold_labels(labels).hash()
        rows = hashes.arg_sort().to_numpy().astype(np.int32)
        return cls(hashes.to_numpy()[rows], rows)


def fold_name(name: str) -> str:
    """Return `name` in lower case and without accents."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKD", name).lower().translate(_TRANSLATION)


def fold_labels(labels: pl.Series) -> pl.Series:
    """Return `fold_name` of each label, and null for null."""
    if len(labels) <= _MAX_LOOP_LABELS:
        return pl.Series(labels.name, [label and fold_name(label) for label in labels.to_list()], pl.String)
    # Normalizing is slow, and most labels are ASCII.
    rows = (labels.str.len_bytes() != labels.str.len_chars()).arg_true()
    folded = labels.gather(rows).str.normalize("NFKD").str.to_lowercase().str.replace_all(_ACCENT_PATTERN, "")
    return labels.str.to_lowercase().scatter(rows, folded.str.replace_many(dict(_BASE_LETTERS)))


def find_folded_matches(names: list[str], vocabulary: Vocabulary, pattern: str = "") -> list[tuple[str, int]]:
    """Return each of `names` with the id of each label that differs from it by at most case and accents.

    With `pattern`, a regular expression, only its first group in each label is compared.
    """

    def build_index(labels: pl.Series, first_id: int) -> _HashIndex:
        index = _HashIndex.from_labels(labels.str.extract(pattern) if pattern else labels)
        return index._replace(rows=index.rows + first_id)

    # A collision of 64-bit hashes is too rare to check for.
    hashes = fold_labels(pl.Series([*names, _HASH_PROBE], dtype=pl.String)).hash().to_numpy()
    # The hash function depends on the version of polars, so the name of a saved index identifies it.
    hashes, index_name = hashes[:-1], f"folded_hashes {hashes[-1]} {pattern}"
    matches: list[tuple[str, int]] = []
    for index in vocabulary.derive_records(index_name, _HashIndex, build_index):
        name_indices, positions = find_matches(index.hashes, hashes)
        matches += zip([names[i] for i in name_indices], index.rows[positions].tolist(), strict=True)
    return matches
