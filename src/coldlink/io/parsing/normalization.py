"""Normalization of cells to labels: padding, Unicode composition and numeric ids."""

import contextlib
import unicodedata

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.graph.encoded_text import is_encoded
from coldlink.io import limits
from coldlink.io.formats.dataframes import MAX_EXACT_FLOAT
from coldlink.io.formats.table import ValidatedRows, map_slices

# Whitespace, NUL, the byte order mark, and the typographic spaces from U+2000 to the zero-width U+200B.
_PADDING = " \t\n\r\v\f\0\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200C))
)
# Only a label that is empty, padded or not printable ASCII can change, so the others never reach Python.
_UNNORMALIZED_PATTERN = "[^ -~]|^ | $|^$"
_MAX_BYTES_PER_CHARACTER = 4
_MAX_EXACT_FLOAT32 = 2**24


def normalize_label_column(rows: ValidatedRows, role: str) -> bool:
    """Replace the column `role` with labels, null for empty cells, and return whether it had integers.

    Rows whose label exceeds `limits.MAX_LABEL_BYTES` are rejected.
    """
    column = _convert_float_ids(rows, role) if rows.frame[role].dtype.is_float() else rows.frame[role]
    has_integers = column.dtype.is_integer()
    text = column if is_encoded(column) else cast_to_text(column, role)
    rows.set_column(role, text if has_integers else map_slices(normalize_labels, text))
    is_too_long = map_slices(lambda labels: labels.str.len_bytes() > limits.MAX_LABEL_BYTES, rows.frame[role])
    rows.reject_rows(is_too_long, f"{role} over the limit of {limits.MAX_LABEL_BYTES:,} bytes")
    return has_integers


def normalize_labels(text: pl.Series) -> pl.Series:
    """Return `text` without padding and in NFC form, with null where nothing is left."""
    candidates = text.filter(text.str.contains(_UNNORMALIZED_PATTERN)).unique().to_list()
    changes = {label: normalized for label in candidates if (normalized := _normalize_label(label)) != label}
    return text.replace(changes) if changes else text


def try_normalize_label(value: object) -> str | None:
    """Return the label of an integer or a short printable string, or None for any other value.

    This is the fast path of `normalize_label_column`, and gives the same label.
    """
    if type(value) is int:
        return str(value)
    if type(value) is not str or len(value) > limits.MAX_LABEL_BYTES // _MAX_BYTES_PER_CHARACTER:
        return None
    return _normalize_label(value) if value.isprintable() else None


def cast_to_text(column: pl.Series, role: str) -> pl.Series:
    """Return `column` as strings. A dtype that has no text form raises an error that names `role`."""
    if not column.dtype.is_nested():
        with contextlib.suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
    raise ColdlinkError(f"Each {role} must be a name or a number, not {column.dtype}.")


def _normalize_label(label: str) -> str | None:
    return unicodedata.normalize("NFC", label.strip(_PADDING)) or None


def _convert_float_ids(rows: ValidatedRows, role: str) -> pl.Series:
    """Return a float column as integers if all values are integral, and otherwise as text without `.0`.

    pandas converts an integer column to floats as soon as it contains a null.
    """
    column = rows.frame[role].fill_nan(None)
    max_exact = MAX_EXACT_FLOAT if column.dtype == pl.Float64 else _MAX_EXACT_FLOAT32
    is_inexact = column.abs() >= max_exact
    if is_inexact.any():
        row = is_inexact.arg_true()[0]
        raise ColdlinkError(
            f"{rows.format_location(row)}: the {role} {column[row]!r} is a float too large to be an "
            "exact id. Read that column as text or as nullable integers."
        )
    if (column % 1 == 0).all():
        return column.cast(pl.Int64)
    return column.cast(pl.String).str.strip_suffix(".0")
