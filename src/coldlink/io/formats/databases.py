"""The result of an SQL query on a SQLite file or a PostgreSQL server, read through ADBC."""

import re
import uuid
from pathlib import Path
from typing import Any, TypeIs
from urllib.parse import parse_qsl, urlsplit

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.io.formats.dataframes import open_frame
from coldlink.io.formats.table import Table
from coldlink.io.limits import SizeBudget
from coldlink.utils.extras import import_extra
from coldlink.utils.messages import Parameter
from coldlink.utils.text import format_list, get_first_line, redact_passwords

SQLITE_SIGNATURE = b"SQLite format 3\0"

_POSTGRESQL_SCHEMES = ("postgresql", "postgres")
# A scheme has two or more characters, unlike a Windows drive.
_SCHEME_PATTERN = re.compile(r"[a-z][\w+]+://")
_INVALID_ESCAPE_PATTERN = re.compile(r"%(?![0-9A-Fa-f]{2})|%00|\s")
_SQLITE_TABLES_QUERY = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1"
)
# A SQLite column has no type, so the driver infers one from the first batch. The batch is therefore as
# large as the size limit allows for rows of this size.
_ASSUMED_ROW_BYTES = 100
_MAX_BATCH_ROWS = 2**31 - 1
# The key of a field's PostgreSQL type in its Arrow metadata.
_TYPE_NAME_KEY = b"POSTGRESQL:type"
_TRAILING_ZEROS_PATTERN = r"(\.\d*[1-9])0+$|\.0+$"
# The driver's status, its name and its description of the failed step precede the database's own message.
_DRIVER_PREFIX_PATTERN = re.compile(r"^[A-Z_]+: (?:\[\w+\] )?(?:Failed to [^:]*: )?(?:.*?ERROR: +)?")


def is_uri(source: object) -> TypeIs[str]:
    """Return whether `source` is a string that starts with a scheme, such as `postgresql://`."""
    return isinstance(source, str) and _SCHEME_PATTERN.match(source) is not None


def is_sqlite_file(path: Path) -> bool:
    if not path.is_file():  # A pipe cannot be read twice.
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_SIGNATURE)) == SQLITE_SIGNATURE


def open_sqlite(path: Path, query: str | None, budget: SizeBudget) -> Table:
    """Return the result of `query` on a read-only SQLite file, or its only table if `query` is None."""
    driver = _import_driver("sqlite")
    try:
        with (
            driver.connect(f"{path.resolve().as_uri()}?mode=ro") as connection,
            connection.cursor() as cursor,
        ):
            if query is None:
                cursor.execute(_SQLITE_TABLES_QUERY)
                query = _build_default_query([row[0] for row in cursor.fetchall()], path)
            batch_rows = min(max(budget.free_bytes // _ASSUMED_ROW_BYTES, 1), _MAX_BATCH_ROWS)
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(batch_rows)})
            return _fetch_table(cursor, query, str(path), budget)
    except (driver.Error, OSError) as error:
        raise _build_query_error(str(path), error) from None


def open_postgresql(uri: str, query: str | None, budget: SizeBudget) -> Table:
    """Return the result of `query`, which runs in a read-only transaction on the server at `uri`.

    Raises:
        ColdlinkError: `uri` is not a valid PostgreSQL URI, `query` is None, or the server reports an error.
    """
    scheme, _, address = uri.partition("://")
    # SQLAlchemy appends its driver to the scheme: `postgresql+psycopg`.
    if scheme.partition("+")[0] not in _POSTGRESQL_SCHEMES:
        raise ColdlinkError(f"{scheme}:// is not supported: pass a file's path or a postgresql:// URI.")
    uri = f"postgresql://{address}"
    if not _is_well_formed(uri):
        raise ColdlinkError(
            "The PostgreSQL URI is malformed. Percent-encode the special characters of its password, such as "
            "%40 for @, or set the environment variable PGPASSWORD instead."
        )
    name = redact_passwords(uri)
    if query is None:
        raise ColdlinkError(t"{name} is a database: pass {Parameter('query', 'SELECT * FROM orders')}.")
    driver = _import_driver("postgresql")
    try:
        with driver.connect(uri) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            return _fetch_table(cursor, query, name, budget)
    except (driver.Error, OSError) as error:
        raise _build_query_error(name, error) from None


def _import_driver(database: str) -> Any:
    import_extra("pyarrow", "sql", "A database")  # The drivers return its batches, but do not depend on it.
    return import_extra(f"adbc_driver_{database}.dbapi", "sql", "A database")


def _is_well_formed(uri: str) -> bool:
    """Return whether libpq will find the password whole. Its errors would quote a part that it misreads."""
    try:
        parts = urlsplit(uri)
        parse_qsl(parts.query, strict_parsing=True)
    except ValueError:
        return False
    has_misplaced_at_sign = parts.netloc.count("@") > 1 or "@" in parts.path + parts.query + parts.fragment
    return not (has_misplaced_at_sign or _INVALID_ESCAPE_PATTERN.search(uri))


def _build_default_query(table_names: list[str], path: Path) -> str:
    if not table_names:
        raise ColdlinkError(f"{path} is a database without tables.")
    query = 'SELECT * FROM "{}"'.format(table_names[0].replace('"', '""'))
    if len(table_names) > 1:
        raise ColdlinkError(
            t"{path} has the tables {format_list(table_names)}. Select one: {Parameter('query', query)}."
        )
    return query


def _fetch_table(cursor: Any, query: str, name: str, budget: SizeBudget) -> Table:
    cursor.execute(query)
    reader = cursor.fetch_record_batch()
    column_names = reader.schema.names
    if not column_names:
        raise ColdlinkError(t"{name}: {Parameter('query')} returns no columns. Pass a SELECT statement.")
    if repeated_names := sorted({column for column in column_names if column_names.count(column) > 1}):
        raise ColdlinkError(
            t"{name}: {Parameter('query')} returns several columns named {format_list(repeated_names)}. "
            t"Rename them with AS."
        )
    frames = [_convert_batch(reader.schema.empty_table())]
    for batch in reader:
        budget.reserve(name, batch.nbytes, batch.num_rows)
        frames.append(_convert_batch(batch))
    return open_frame(pl.concat(frames), name)


def _convert_batch(batch: Any) -> pl.DataFrame:
    """Return an Arrow record batch as a frame, with UUIDs and exact numbers as they are written in files."""
    columns = []
    for field, array in zip(batch.schema, batch.columns, strict=True):
        storage_type = getattr(field.type, "storage_type", field.type)
        column = pl.Series(field.name, array.cast(storage_type))
        match (field.metadata or {}).get(_TYPE_NAME_KEY):
            case b"uuid":
                texts = [value and str(uuid.UUID(bytes=value)) for value in column]
                column = pl.Series(field.name, texts, pl.String)
            case b"numeric":
                column = column.str.replace(_TRAILING_ZEROS_PATTERN, "$1")
            case b"money":  # It arrives as a count of a minor unit that depends on the server's locale.
                raise ColdlinkError(f"The column {field.name!r} has the type money: cast it with ::numeric.")
        columns.append(column)
    return pl.DataFrame(columns)


def _build_query_error(name: str, error: Exception) -> ColdlinkError:
    return ColdlinkError(f"{name}: {_DRIVER_PREFIX_PATTERN.sub('', get_first_line(error))}.")
