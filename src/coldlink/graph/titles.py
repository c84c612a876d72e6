"""The titles of entities, which results show beside their labels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from coldlink.graph.derived import DerivedData
from coldlink.utils.arrays import Array

_TERMINATOR = "\0"
# Up to this many titles, or this fraction of all, decoding each is faster than decoding the whole buffer.
_SMALL_BATCH_SIZE = 100
_SMALL_BATCH_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class Titles:
    """Immutable titles by entity id, which stay encoded so that loading a model decodes none of them.

    The field names are part of the file format. An id beyond `offsets` has no title.
    """

    content: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    """For each id, its title in UTF-8, which may be empty, followed by NUL."""
    offsets: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    """[ids + 1]: the start of each title in `content`, and then its length."""

    @classmethod
    def from_series(cls, text: pl.Series) -> Titles:
        """Return the titles of a column that is indexed by entity id, and is null where there is none."""
        if text.null_count() == len(text):
            return cls()
        terminated = text.fill_null("").str.replace_all(_TERMINATOR, "", literal=True) + _TERMINATOR
        content = np.frombuffer(terminated.str.join("").cast(pl.Binary).item(), np.uint8)
        return cls(content, np.append(0, np.cumsum(terminated.str.len_bytes().to_numpy(), dtype=np.int64)))

    def __bool__(self) -> bool:
        return len(self.content) > 0

    @cached_property
    def text(self) -> pl.Series:
        """All titles, indexed by id and null where there is none. The last element is always null."""
        joined = pl.Series("title", [self.content.tobytes().decode(errors="replace")])
        return joined.str.split(_TERMINATOR)[0].rename("title").replace("", None)

    def get_text(self, entity_ids: Array) -> pl.Series:
        """Return the title of each entity, or null if it has none."""
        id_count = len(self.offsets) - 1
        if len(entity_ids) > max(_SMALL_BATCH_SIZE, _SMALL_BATCH_FRACTION * id_count):
            return self.text.gather(np.minimum(entity_ids, id_count))
        starts = self.offsets.take(entity_ids, mode="clip").tolist()
        stops = (self.offsets.take(entity_ids + 1, mode="clip") - 1).tolist()
        content = self.content.data
        titles = [
            str(content[start : max(start, stop)], errors="replace") or None
            for start, stop in zip(starts, stops, strict=True)
        ]
        return pl.Series("title", titles, pl.String)

    @cached_property
    def cache(self) -> dict[object, Any]:
        """Data that other layers derive from these titles. It is not pickled."""
        return {}

    @cached_property
    def derived(self) -> DerivedData:
        """As `cache`, for data that a model file may store."""
        return DerivedData()

    def __reduce__(self) -> tuple[Any, ...]:
        return Titles, (self.content, self.offsets)

    def mark_entities(self, entity_ids: Array) -> Array:
        """Return a mask of the `entity_ids` that have a title."""
        sizes = self.offsets.take(entity_ids + 1, mode="clip") - self.offsets.take(entity_ids, mode="clip")
        return sizes > len(_TERMINATOR)

    def assign_text(self, entity_ids: Array, text: pl.Series) -> Titles:
        """Return a copy in which the distinct `entity_ids` have the titles `text`. Null removes a title."""
        if self.get_text(entity_ids).equals(text):
            return self
        indices = np.minimum(np.arange(max(len(self.text) - 1, entity_ids.max() + 1)), len(self.text) - 1)
        indices[entity_ids] = len(self.text) + np.arange(len(text))
        return Titles.from_series(pl.concat([self.text, text]).gather(indices))

    def erase_text(self, entity_ids: Array) -> Titles:
        """Return a copy without the titles of the distinct `entity_ids`."""
        return self.assign_text(entity_ids, pl.Series("title", [None] * len(entity_ids), pl.String))
