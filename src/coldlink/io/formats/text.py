"""Decoding of a byte stream into lines of text."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import IO

import numpy as np
import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io import limits
from coldlink.utils.messages import Parameter

_CHARACTERS_PER_BLOCK = 1 << 22
_BYTES_PER_BATCH = 64_000_000


class TextLines:
    """The lines of a stream, in batches. The first is read at once, and the others when they are requested.

    Args:
        stream: The stream, which must stay open until the last batch is read.
        name: The file's name in messages.
        min_size: A lower bound of the stream's size in bytes, for checking the limit before reading.
        encoding: The encoding of the text.
        budget: The size limit. The text after the first batch counts less: see `limits.UNSTREAMED_BYTES`.
        is_streamed: If False, the first batch has all lines.
        handle_errors: Returns the context in which the later batches are read.
    """

    def __init__(
        self,
        stream: IO[bytes],
        name: str,
        min_size: int,
        encoding: str,
        budget: limits.SizeBudget,
        is_streamed: bool = False,
        handle_errors: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        streamed_size = max(min_size - limits.UNSTREAMED_BYTES, 0) if is_streamed else 0
        budget.require(name, min_size - streamed_size + streamed_size // limits.STREAMED_BYTES_DIVISOR)
        self.is_exhausted = False
        self._name = name
        self._budget = budget
        self._handle_errors = handle_errors
        self._is_past_head = False
        self._blocks = _iter_blocks(
            stream, name, encoding, self._reserve_block, lambda: limits.MAX_LINE_BYTES
        )
        self.head: pl.Series | None = self._read_blocks(limits.UNSTREAMED_BYTES if is_streamed else None)
        """The first batch, until it is requested."""

    def read_batch(self) -> pl.Series:
        """Return the next lines, which may be none."""
        if (head := self.head) is not None:
            self.head, self._is_past_head = None, True
            return head
        with self._handle_errors():
            return self._read_blocks(_BYTES_PER_BATCH)

    def reserve_bytes(self, byte_count: int) -> None:
        """Count memory that the reader of the batches retains."""
        self._budget.reserve(self._name, byte_count)

    def _reserve_block(self, byte_count: int, line_count: int) -> None:
        divisor = limits.STREAMED_BYTES_DIVISOR if self._is_past_head else 1
        self._budget.reserve(self._name, byte_count // divisor, line_count)

    def _read_blocks(self, max_size: int | None) -> pl.Series:
        lines, size = pl.Series("text", dtype=pl.String), 0
        for block in self._blocks:
            lines.append(block)
            size += int(block.estimated_size()) + limits.BYTES_PER_ROW * len(block)
            if max_size is not None and size >= max_size:
                return lines
        self.is_exhausted = True
        return lines


def read_lines(
    stream: IO[bytes],
    name: str,
    encoding: str,
    budget: limits.SizeBudget | None = None,
    allow_long_lines: bool = False,
) -> pl.Series:
    """Return the lines of `stream`, which may end in LF, CRLF or CR, without a byte order mark.

    `name` is the file's name in messages. The lines count towards `budget`, by default a new one.
    `allow_long_lines` lifts the limit `MAX_LINE_BYTES`.
    """
    budget = budget or limits.SizeBudget()
    lines = pl.Series("text", dtype=pl.String)
    get_max_line_bytes = (lambda: budget.free_bytes) if allow_long_lines else (lambda: limits.MAX_LINE_BYTES)
    for block in _iter_blocks(stream, name, encoding, partial(budget.reserve, name), get_max_line_bytes):
        lines.append(block)
    return lines


def _iter_blocks(
    stream: IO[bytes],
    name: str,
    encoding: str,
    reserve: Callable[[int, int], None],
    get_max_line_bytes: Callable[[], int],
) -> Iterator[pl.Series]:
    """Yield consecutive lines. `reserve` is first called with their numbers of bytes and of lines."""
    # An undecodable byte becomes a surrogate, which fails later, where its line number is known.
    text_stream = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    first_line_number = 1
    try:
        while block := text_stream.read(_CHARACTERS_PER_BLOCK):
            max_line_bytes = get_max_line_bytes()
            block += text_stream.readline(max_line_bytes + 1)
            block = block.removeprefix("\ufeff")
            try:
                content = block.encode()
            except UnicodeEncodeError as error:
                line_number = first_line_number + block.count("\n", 0, error.start)
                raise _build_encoding_error(f"{name}, line {line_number:,},", encoding) from None
            line_count = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
            reserve(len(content), line_count)
            lines = _split_lines(content)
            _check_line_lengths(lines, name, first_line_number, max_line_bytes)
            first_line_number += len(lines)
            yield lines
    except UnicodeError:
        raise _build_encoding_error(name, encoding) from None


def _split_lines(content: bytes) -> pl.Series:
    # The leading blank line keeps polars from taking the first bytes for the signature of a compressed file.
    lines = pl.read_lines(b"\n" + content, name="text").to_series()[1:]
    return lines.rechunk()  # The reader's buffers map 20 times the size of their text.


def _check_line_lengths(lines: pl.Series, name: str, first_line_number: int, max_line_bytes: int) -> None:
    is_too_long = lines.str.len_bytes().cast(pl.Int64) > max_line_bytes
    if is_too_long.any():
        line_number = first_line_number + is_too_long.arg_true()[0]
        raise ColdlinkError(
            f"{name}, line {line_number:,}: over the limit of {max_line_bytes:,} bytes per line."
        )


def _build_encoding_error(location: str, encoding: str) -> ColdlinkError:
    return ColdlinkError(
        t"{location} is not {encoding} text. If it is a table, specify its encoding, such as "
        t"{Parameter('encoding', 'cp1252')}."
    )
