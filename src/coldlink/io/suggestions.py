"""Suggesting known entities and concepts for an unknown name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
lazy from rapidfuzz.distance import OSA

from coldlink.graph import Graph, Vocabulary
from coldlink.io.folding import fold_name
from coldlink.io.parsing.sides import split_type, strip_types
from coldlink.utils.arrays import Array

# Of each index, only this many labels with the most facts or entities are searched.
_MAX_INDEXED_LABELS = 200_000
# The edit distance is computed for this many candidates of each index.
_MAX_CANDIDATES = 30
# Swapping two adjacent letters removes three bigrams and adds three. Other edits change fewer.
_MAX_BIGRAMS_CHANGED_PER_EDIT = 6
# A numeric id, with or without a type prefix: `10001` is no misspelling of `10002`.
_NUMERIC_LABEL_PATTERN = re.compile(r"([^:]*:)?[-+\d.]+")
_WORD_SEPARATOR_PATTERN = re.compile(r"[\W_]+")
_NUMBER_PATTERN = re.compile(r"\d+")
# A name of this many letters matches a label that has all its words, as a surname does.
_MIN_PARTIAL_NAME_LETTERS = 3
_MAX_PARTIAL_NAME_WORDS = 8
# A word of this many letters also matches with a short suffix, as `Russia` does `Russian`.
_MIN_STEM_LETTERS = 4
_MAX_SUFFIX_LETTERS = 3


@dataclass(frozen=True)
class _BigramIndex:
    """A prefilter that selects the few labels whose edit distance is worth computing.

    It runs for every query about an unknown entity. On 200,000 labels a suggestion takes 1 ms with it,
    and 17 ms with RapidFuzz's own scan of all labels (`process.extract`).
    """

    ids: Array
    """(labels,) The id that each label names, by descending weight."""
    labels: pl.Series
    """Normalized, with a space at both ends."""
    letter_counts: Array
    """(labels,) The length of each normalized label, without spaces."""
    signatures: Array
    """(labels,) uint64: each bigram of the normalized label sets one bit."""

    @classmethod
    def from_labels(cls, labels: pl.Series, ids: Array, weights: Array) -> _BigramIndex:
        rows = np.argsort(-weights, kind="stable")[:_MAX_INDEXED_LABELS]
        padded_labels = [f" {_normalize_name(label)} " for label in labels.gather(rows).to_list()]
        return cls(ids[rows], pl.Series(padded_labels, dtype=pl.String), *_compute_signatures(padded_labels))

    def find_matches(self, words: list[str]) -> dict[int, bool]:
        """Return the ids of the labels that resemble `words`, each with whether it has exactly those."""
        (letter_count,), (signature,) = _compute_signatures([f" {' '.join(words)} "])
        matches = dict.fromkeys(self._find_longer_labels(words, letter_count, signature), False)
        max_edits = _get_max_edits(letter_count)
        changed_bits = np.bitwise_count(self.signatures ^ signature)
        rows = np.flatnonzero(changed_bits <= _MAX_BIGRAMS_CHANGED_PER_EDIT * max(max_edits, 1))
        rows = rows[np.abs(self.letter_counts[rows] - letter_count) <= max_edits]
        rows = rows[np.argsort(changed_bits[rows], kind="stable")[:_MAX_CANDIDATES]]
        for label_id, label in zip(self.ids[rows].tolist(), self.labels.gather(rows).to_list(), strict=True):
            if (edit_count := _count_edits(words, label.split())) <= max_edits:
                matches[label_id] = edit_count == 0
        return matches

    def _find_longer_labels(self, words: list[str], letter_count: int, signature: np.uint64) -> list[int]:
        """Return the first ids whose label has each of `words`, with or without a suffix."""
        if letter_count < _MIN_PARTIAL_NAME_LETTERS or len(words) > _MAX_PARTIAL_NAME_WORDS:
            return []
        is_stem = [word.isalpha() and len(word) >= _MIN_STEM_LETTERS for word in words]
        # A suffix removes one bigram: that of the word's last letter and a space.
        rows = np.flatnonzero(np.bitwise_count(signature & ~self.signatures) <= sum(is_stem))
        for word, takes_suffix in zip(words, is_stem, strict=True):
            if len(rows):
                suffix = rf"\p{{L}}{{0,{_MAX_SUFFIX_LETTERS}}}" if takes_suffix else ""
                labels = self.labels.gather(rows)
                # Compiling the pattern takes longer than a literal search, which rarely finds anything.
                has_word = labels.str.contains(f" {word}", literal=True)
                has_word = labels.str.contains(f" {word}{suffix} ") if has_word.any() else has_word
                rows = rows[has_word.to_numpy()]
        return self.ids[rows[:_MAX_CANDIDATES]].tolist()


def suggest_names(name: str, graph: Graph, limit: int = 3) -> list[str]:
    """Return the entities whose name or title resembles `name`, which is never among them.

    First come those that differ only by case, accents, punctuation or word order. Then, by descending degree,
    come those that are one or two edits away, and those that have all words of `name` among others. The
    list is often empty. If `name` has a type, so have they.
    """
    types = tuple(graph.conventions.get("types", ()))
    type_name, plain_name = split_type(name, types)
    if is_numeric_label(name):
        return []
    indexes = _get_label_indexes(graph.entities, types, graph.facts.count_links)
    if graph.titles:
        indexes.append(_get_title_index(graph))
    labels = _rank_matches(plain_name, indexes, graph.entities, graph.facts.count_links)
    return [label for label in labels if label != name and type_name in ("", split_type(label, types)[0])][
        :limit
    ]


def suggest_concepts(name: str, graph: Graph, limit: int = 3) -> list[str]:
    """Return the concepts that resemble `name`, as `suggest_names` does, by descending number of entities."""
    labels = graph.concepts.labels

    def count_entities(concept_ids: Array) -> Array:
        return np.bincount(graph.concepts.get_memberships().concept, minlength=len(labels))[concept_ids]

    if is_numeric_label(name):
        return []
    matches = _rank_matches(name, _get_label_indexes(labels, (), count_entities), labels, count_entities)
    return [label for label in matches if label != name][:limit]


def is_numeric_label(label: str) -> bool:
    """Return whether `label` is a number, with or without a type, and so has no other spelling."""
    return _NUMERIC_LABEL_PATTERN.fullmatch(label) is not None


def _get_max_edits(letter_count: int) -> int:
    """Return how many edits count as a misspelling. In a short name, one edit makes another name."""
    if letter_count < 4:
        return 0
    return 1 if letter_count < 7 else 2


def _count_edits(words: list[str], other_words: list[str]) -> float:
    """Return the edit distance of two names: 0 for a reordering, and infinity if their numbers differ."""
    if sorted(words) == sorted(other_words):
        return 0
    letters, other_letters = "".join(words), "".join(other_words)
    if _NUMBER_PATTERN.findall(letters) != _NUMBER_PATTERN.findall(other_letters):
        return np.inf
    # Optimal string alignment counts a swap of adjacent letters as one edit.
    return OSA.distance(letters, other_letters)


def _rank_matches(
    name: str, indexes: list[_BigramIndex], vocabulary: Vocabulary, get_weights: Callable[[Array], Array]
) -> list[str]:
    """Return the labels that `indexes` match: those with the same words first, then by descending weight."""
    is_exact: dict[int, bool] = {}
    for index in indexes if (words := _normalize_name(name).split()) else ():
        for label_id, has_same_words in index.find_matches(words).items():
            is_exact[label_id] = has_same_words or is_exact.get(label_id, False)
    labels = {label_id: vocabulary[label_id] for label_id in is_exact}
    if len(labels) <= 1:
        return list(labels.values())
    weights = dict(zip(labels, get_weights(np.array(list(labels))).tolist(), strict=True))
    return [labels[i] for i in sorted(labels, key=lambda i: (not is_exact[i], -weights[i], labels[i]))]


def _get_label_indexes(
    vocabulary: Vocabulary, types: tuple[str, ...], get_weights: Callable[[Array], Array]
) -> list[_BigramIndex]:
    """Return the indexes of the labels without `types`. That of the stored ones is shared by all views."""

    def build_index(labels: pl.Series, first_id: int) -> _BigramIndex:
        ids = np.arange(first_id, first_id + len(labels))
        return _BigramIndex.from_labels(
            strip_types(labels, types)[0] if types else labels, ids, get_weights(ids)
        )

    return vocabulary.derive_records(f"bigrams {types}", _BigramIndex, build_index)


def _get_title_index(graph: Graph) -> _BigramIndex:
    def build_index() -> _BigramIndex:
        ids = graph.titles.text.is_not_null().arg_true().to_numpy()
        return _BigramIndex.from_labels(graph.titles.text.drop_nulls(), ids, graph.facts.count_links(ids))

    return graph.titles.derived.get_record("bigrams", _BigramIndex, build_index)


def _compute_signatures(padded_names: Sequence[str]) -> tuple[Array, Array]:
    """Return the `letter_counts` and `signatures` of a `_BigramIndex`.

    Each word of `padded_names` is enclosed in spaces, so that the word order changes no bigram.
    """
    if not padded_names:
        return np.empty(0, np.int16), np.empty(0, np.uint64)
    lengths = np.fromiter(map(len, padded_names), np.int64, len(padded_names))
    starts = np.cumsum(lengths) - lengths
    code_points = np.frombuffer(("".join(padded_names) + " ").encode("utf-32-le"), np.uint32)
    # Knuth's multiplicative hash of each bigram, of which the top 6 bits select one of 64.
    bigrams = code_points[:-1] * np.uint32(40_503) + code_points[1:]
    bit_indices = (bigrams * np.uint32(2_654_435_761) >> 26).astype(np.uint8)
    signatures = np.bitwise_or.reduceat(np.uint64(1) << bit_indices, starts)
    letter_counts = np.add.reduceat(code_points[:-1] != ord(" "), starts, dtype=np.int16)
    return letter_counts, signatures


def _normalize_name(name: str) -> str:
    """Return the words of `name` in lower case, without accents or punctuation."""
    return _WORD_SEPARATOR_PATTERN.sub(" ", fold_name(name)).strip()
