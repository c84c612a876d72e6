"""Dictionary encoding of a text column that arrives in batches.

Casting each batch to a polars categorical is several times slower with millions of distinct texts, because it
compares the text of every row. Here two texts are equal if 96 bits of their hashes are.
"""

import numpy as np
import polars as pl

from coldlink.graph.encoded_text import create_encoded_dtype
from coldlink.utils.arrays import Array, split_into_slices
from coldlink.utils.jit import compile_kernel

# A slot of the hash table. `number` is the code plus 1, or 0 if the slot is empty.
_SLOT = np.dtype([("hash", np.uint64), ("check", np.uint32), ("number", np.uint32)], align=True)
_MAX_LOAD_FACTOR = 0.7
# The table must have space for a chunk of new texts.
_ROWS_PER_CHUNK = 100_000


class TextEncoder:
    """Accumulates the cells of one column as codes."""

    def __init__(self) -> None:
        self._slots = np.zeros(0, _SLOT)
        self._dictionary = pl.Series(dtype=pl.String)
        self._codes = pl.Series(dtype=pl.UInt32)

    def append_cells(self, cells: pl.Series) -> int:
        """Append `cells`, and return the number of bytes of the texts that are new."""
        return sum(self._append_chunk(cells[rows]) for rows in split_into_slices(len(cells), _ROWS_PER_CHUNK))

    def _append_chunk(self, cells: pl.Series) -> int:
        min_slot_count = int((len(self._dictionary) + len(cells)) / _MAX_LOAD_FACTOR) + 1
        if len(self._slots) < min_slot_count:
            self._slots = np.zeros(1 << min_slot_count.bit_length(), _SLOT)
            self._insert_cells(self._dictionary, first_code=0)
        codes, is_new = self._insert_cells(cells, len(self._dictionary))
        # The concatenation copies the new texts, which would otherwise retain the whole batch.
        new_texts = cells.filter(is_new) + ""
        self._dictionary.append(new_texts)
        # The sum is a copy in memory that polars allocated, which unlike NumPy's is returned to the system.
        self._codes.append(pl.Series(codes) + 0)
        return int(new_texts.estimated_size())

    def build_column(self) -> pl.Series:
        """Return all cells as `graph.encoded_text`."""
        return self._dictionary.cast(create_encoded_dtype()).gather(self._codes)

    def _insert_cells(self, cells: pl.Series, first_code: int) -> tuple[Array, Array]:
        hashes, checks = (cells.hash(seed).to_numpy(writable=True) for seed in (1, 2))
        codes, is_new = np.empty(len(cells), np.uint32), np.zeros(len(cells), bool)
        _assign_codes(self._slots, hashes, checks.astype(np.uint32), first_code, codes, is_new)
        return codes, is_new


@compile_kernel
def _assign_codes(
    slots: Array, hashes: Array, checks: Array, next_code: int, codes: Array, is_new: Array
) -> None:
    """Look each row up by linear probing. A new one gets `next_code`. The slot count is a power of 2."""
    mask = len(slots) - 1
    for row in range(len(hashes)):
        index = np.int64(hashes[row]) & mask
        while slots[index].number and (slots[index].hash != hashes[row] or slots[index].check != checks[row]):
            index = (index + 1) & mask
        slot = slots[index]
        if not slot.number:
            next_code += 1
            slot.hash, slot.check, slot.number = hashes[row], checks[row], next_code
            is_new[row] = True
        codes[row] = slot.number - 1
