"""The sizes in a Parquet file's footer, which polars does not expose.

The footer is a `FileMetaData` struct of `parquet.thrift`, in Thrift's compact protocol:
https://github.com/apache/thrift/blob/master/doc/specs/thrift-compact-protocol.md
"""

import io
from collections import Counter
from typing import Any, BinaryIO, NamedTuple

# An encoded value may take less than a bit, so the size of a chunk is not enough.
_BYTES_PER_VALUE = 4
# The footer is followed by its length in four bytes, and by the file's signature.
_TRAILER_BYTES = 8

# Field ids: of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_NUM_ROWS, _ROW_GROUPS = 3, 4
_COLUMNS = 1
_META_DATA = 3
_PATH_IN_SCHEMA, _NUM_VALUES, _TOTAL_UNCOMPRESSED_SIZE = 3, 5, 6

# Type ids of the compact protocol. Parquet uses no set, map or UUID.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12


class ParquetSizes(NamedTuple):
    row_count: int
    column_bytes: Counter[str]
    """The decompressed size of each column, including its nested fields."""


def read_parquet_sizes(file: BinaryIO) -> ParquetSizes:
    """Return the sizes that the footer of `file` states.

    Raises:
        ValueError: The footer is malformed.
    """
    file.seek(-_TRAILER_BYTES, io.SEEK_END)
    footer_length = int.from_bytes(file.read(4), "little")
    file.seek(-_TRAILER_BYTES - footer_length, io.SEEK_END)
    column_bytes = Counter[str]()
    try:
        metadata = _read_value(io.BytesIO(file.read(footer_length)), _STRUCT)
        for row_group in metadata[_ROW_GROUPS]:
            for chunk in (column[_META_DATA] for column in row_group[_COLUMNS]):
                size = max(chunk[_TOTAL_UNCOMPRESSED_SIZE], _BYTES_PER_VALUE * chunk[_NUM_VALUES])
                column_bytes[chunk[_PATH_IN_SCHEMA][0].decode()] += size
        return ParquetSizes(metadata[_NUM_ROWS], column_bytes)
    except (LookupError, RecursionError) as error:
        raise ValueError("its footer is malformed") from error


def _read_value(stream: BinaryIO, type_id: int) -> Any:
    """Return the next value of `stream`: a struct as a dict by field id, and a double as its bytes."""
    if _I16 <= type_id <= _I64:
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if type_id == _STRUCT:
        fields, field_id = {}, 0
        while header := stream.read(1)[0]:
            id_delta, field_type = divmod(header, 16)
            field_id = field_id + id_delta if id_delta else _read_value(stream, _I16)
            # A boolean field's type is its value.
            fields[field_id] = (
                field_type == _TRUE if field_type <= _FALSE else _read_value(stream, field_type)
            )
        return fields
    if type_id == _LIST:
        length, item_type = divmod(stream.read(1)[0], 16)
        return [
            _read_value(stream, item_type) for _ in range(_read_varint(stream) if length == 15 else length)
        ]
    if type_id in (_BINARY, _DOUBLE):
        length = 8 if type_id == _DOUBLE else _read_varint(stream)
        if len(content := stream.read(length)) == length:
            return content
    elif type_id <= _BYTE:
        return stream.read(1)[0]
    raise LookupError(f"Cannot read a value of type {type_id}.")


def _read_varint(stream: BinaryIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) >= 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift
