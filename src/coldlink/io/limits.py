"""Size limits on input. Reading stops with a one-line error as soon as one is exceeded."""

from dataclasses import dataclass, field
from typing import cast

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io.memory import get_available_memory

MAX_ROWS = 1_000_000_000
"""Rows in one graph. Each fact is indexed twice, by subject and by object, with 32-bit offsets."""
MAX_COLUMNS = 2_000
MAX_LINE_BYTES = 16_000_000
"""Bytes in one line of a text table."""
MAX_LABEL_BYTES = 10_000
"""Bytes in the label of an entity, relation or concept."""
BYTES_PER_ROW = 48
"""What each line or row counts towards the size limit, beyond its content."""
UNSTREAMED_BYTES = 250_000_000
"""Delimited facts are read in batches once their size is this large. Of the text after that, the size limit
counts the cells that are kept and, to bound the time, one byte in `STREAMED_BYTES_DIVISOR`."""
STREAMED_BYTES_DIVISOR = 8
MIN_ROWS_TO_ENCODE = 1_000_000
"""From this many rows, the labels of facts are kept as `graph.encoded_text`."""

# Measured: reading takes twice the size of the tables plus a fixed overhead, or at most five times that size.
_MEMORY_PER_FILE_BYTE = 2
_OVERHEAD_BYTES = 500_000_000
_MAX_MEMORY_PER_FILE_BYTE = 5
# Sorting and comparing the vocabulary takes this much for each distinct label, beyond its text.
_BYTES_PER_DISTINCT_LABEL = 90
_MIN_FILE_BYTES = 8_000_000


class SizeLimitError(ColdlinkError):
    """A file does not fit its `SizeBudget`."""


def get_max_file_bytes() -> int:
    """Return the limit on the decompressed size of a source: up to half of the available memory."""
    available_bytes = get_available_memory()
    return max(
        (available_bytes - _OVERHEAD_BYTES) // _MEMORY_PER_FILE_BYTE,
        available_bytes // _MAX_MEMORY_PER_FILE_BYTE,
        _MIN_FILE_BYTES,
    )


def require_memory_for_labels(labels: pl.Series) -> None:
    """Raise `SizeLimitError` unless a vocabulary of the distinct `labels` fits the available memory."""
    bytes_per_label = _BYTES_PER_DISTINCT_LABEL + labels.estimated_size() / max(len(labels), 1)
    max_label_count = int(max(get_available_memory(), _MIN_FILE_BYTES) / bytes_per_label)
    # Counting takes a pass over the labels, which is needed only if they might be too many.
    if len(labels) <= max_label_count:
        return
    label_count = cast(int, labels.approx_n_unique())
    if label_count > max_label_count:
        raise SizeLimitError(
            f"The facts have about {label_count:,} distinct entities, and the available memory fits "
            f"{max_label_count:,}. Keep only the rows that you need, or allow this process more memory."
        )


@dataclass
class SizeBudget:
    """The size limit of one source, and how much of it is used."""

    max_bytes: int = field(default_factory=lambda: get_max_file_bytes())
    used_bytes: int = 0

    @property
    def free_bytes(self) -> int:
        return self.max_bytes - self.used_bytes

    def require(self, name: str, byte_count: int = 0, row_count: int = 0) -> None:
        """Raise `SizeLimitError` for the file `name` unless that many more bytes and rows fit."""
        if byte_count + BYTES_PER_ROW * row_count > self.free_bytes:
            raise SizeLimitError(
                f"{name} takes the input over the limit of {self.max_bytes / 1e6:,.0f} MB unpacked, with "
                f"{BYTES_PER_ROW} bytes added for each row, which the available memory sets. Keep only the "
                "rows and columns that you need, or allow this process more memory."
            )

    def reserve(self, name: str, byte_count: int = 0, row_count: int = 0) -> None:
        """As `require`, and count the bytes and rows as used."""
        self.require(name, byte_count, row_count)
        self.used_bytes += byte_count + BYTES_PER_ROW * row_count
