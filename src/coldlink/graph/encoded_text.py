"""*Encoded* text columns, which store each distinct text once, and a 4-byte code for each row.

They are polars categoricals with a dictionary of their own, which may also have texts that no row uses.
"""

from collections.abc import Callable

import polars as pl

_NAMESPACE = "coldlink"


def create_encoded_dtype() -> pl.Categorical:
    """Return a dtype with a new, empty dictionary, which all columns that are cast to it share."""
    return pl.Categorical(pl.Categories.random(_NAMESPACE))


def is_encoded(column: pl.Series) -> bool:
    """Return whether `column` has a dtype of `create_encoded_dtype`, unlike the user's own categoricals."""
    dtype = column.dtype
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _NAMESPACE


def get_dictionary(column: pl.Series) -> pl.Series:
    """Return the text of each code of an encoded `column`."""
    assert isinstance(column.dtype, pl.Categorical)
    return column.dtype.categories.to_series().alias(column.name)


def decode_column(column: pl.Series) -> pl.Series:
    """Return an encoded `column` as plain text, and any other as it is."""
    return column.cast(pl.String) if is_encoded(column) else column


def list_distinct(column: pl.Series) -> pl.Series:
    """Return the distinct values of `column` in any order, decoded."""
    return decode_column(column.unique())


def encode_column(column: pl.Series, dtype: pl.Categorical) -> pl.Series:
    """Return plain or encoded text with the dictionary of `dtype`."""
    if is_encoded(column) and column.dtype != dtype:
        return get_dictionary(column).cast(dtype).gather(column.to_physical())
    return column.cast(dtype)


def map_dictionary(function: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    """Apply an elementwise `function` to each text of an encoded `column` once. A text result is encoded."""
    dictionary = get_dictionary(column)
    values = function(dictionary)
    if values.dtype == pl.String:
        if values.equals(dictionary):
            return column
        values = values.cast(create_encoded_dtype())
    elif values.dtype == pl.Boolean and not values.any() and not column.has_nulls():
        return pl.repeat(False, len(column), eager=True)
    return values.gather(column.to_physical())
