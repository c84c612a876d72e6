"""Fuzzy matching of labels: the closest to a name, and those that look like duplicates."""

from collections.abc import Iterable

import polars as pl
lazy from rapidfuzz import fuzz, process


def find_closest_labels(name: str, labels: Iterable[str], limit: int = 3) -> list[str]:
    """Return the `limit` labels that are most similar to `name`, however dissimilar, the closest first."""
    matches = process.extract(name, list(labels), scorer=fuzz.ratio, processor=str.casefold, limit=limit)
    return [label for label, _, _ in matches]


def find_similar_labels(labels: pl.Series) -> list[list[str]]:
    """Return the groups of labels that differ only by case, width, spacing, or a final `.` or `.0`."""
    key = pl.col("label").str.normalize("NFKC").str.to_lowercase().str.replace_all(r" |\.0?$", "")
    duplicates = labels.to_frame("label").with_columns(key=key.hash()).filter(pl.col("key").is_duplicated())
    return duplicates.group_by("key", maintain_order=True).agg("label")["label"].to_list()
