"""The check that a result file replaces only an earlier result, and does not become an input."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io.export import get_table_writer
from coldlink.io.formats.partitions import is_partition_directory
from coldlink.io.serialization import is_model_file
from coldlink.utils.filesystem import StrPath, require_writable
from coldlink.utils.overwriting import has_content, require_replaceable

# Every result has all the names of one of these sets among its columns or keys.
_RESULT_NAME_SETS = (
    frozenset({"score", "known", "likeliest_relation"}),
    frozenset({"surprise", "expected", "expected_probability"}),
    frozenset({"model", "mrr", "hits_at_1"}),
    frozenset({"trial", "mrr", "pruned"}),
    frozenset({"asker", "top_answer"}),
    frozenset({"since", "headline", "protocol"}),
)
_HEADER_BYTES = 1 << 16
# Its start has the header's text, unless a spreadsheet program has saved the workbook again.
_FIRST_SHEET_MEMBER = "xl/worksheets/sheet1.xml"


def validate_output_path(path: StrPath, input_patterns: Iterable[StrPath]) -> None:
    """Raise `ColdlinkError` unless a table may be written to `path`.

    Args:
        path: The file to create or replace.
        input_patterns: The files, directories and globs that the same call reads.
    """
    require_writable(path)
    target = Path(path).expanduser().resolve()
    if has_content(target) and is_model_file(target):
        raise ColdlinkError(f"{path} is a saved model, so it is not overwritten. Choose another path.")
    get_table_writer(path)
    if target.exists() and not target.is_file():
        raise ColdlinkError(f"Cannot write {path}: it is not a regular file.")
    for pattern in input_patterns:
        source = Path(pattern).expanduser()
        if target.exists() and any(map(target.samefile, _list_existing_files(source))):
            raise ColdlinkError(f"{path} is an input, so it is not overwritten. Choose another path.")
        if _would_match(source, target):
            raise ColdlinkError(f"{path} would become part of the input {pattern}. Choose another path.")
    require_replaceable(path, "an earlier result", _is_result_file)


def _is_result_file(path: Path) -> bool:
    """Return whether the start of `path` names the columns of a result, or is JSON without rows."""
    try:
        header = _read_header_text(path)
    except BadZipFile, KeyError, ValueError, pl.exceptions.PolarsError:
        return False
    names = set(re.findall(r"\w+", header))
    return header == "[]\n" or any(name_set <= names for name_set in _RESULT_NAME_SETS)


def _read_header_text(path: Path) -> str:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix == ".parquet":
            return " ".join(pl.read_parquet_schema(file))
        if suffix == ".xlsx":
            with ZipFile(file) as archive, archive.open(_FIRST_SHEET_MEMBER) as sheet:
                return sheet.read(_HEADER_BYTES).decode(errors="replace")
        return file.read(_HEADER_BYTES).decode(errors="replace")


def _list_existing_files(source: Path) -> list[Path]:
    """Return the entries of a directory, the matches of a glob, or the file itself."""
    if source.is_dir():
        paths = list(source.iterdir())
    else:
        paths = [source, *map(Path, glob.glob(str(source), recursive=True))]  # noqa: PTH207
    return [path for path in paths if path.exists()]


def _would_match(source: Path, target: Path) -> bool:
    """Return whether a later read of the directory or glob `source` would include the file `target`."""
    if not source.is_dir():
        return not source.exists() and target.full_match(source.resolve())
    directory = target.parent
    while directory != source.resolve() and is_partition_directory(directory):
        directory = directory.parent
    return directory == source.resolve()
