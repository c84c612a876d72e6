"""Run records. A *run* is the result of one fit on one evaluation set, and is stored as a directory."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import polars as pl

from coldlink.exceptions import ColdlinkError
from coldlink.task import metrics
from coldlink.utils.arrays import Array
from coldlink.utils.filesystem import StrPath, write_directory_atomically
from coldlink.utils.messages import Parameter

FILTER_NAMES = ("static", "time-aware")
QUERY_ENTITY_COLUMN = "asker"
"""The name that `ranks.parquet` gives to the query entity's id."""
HISTORY_COLUMN = "history"
"""In a backtest's `ranks.parquet`, the group of the query entity by its earlier facts."""
LIST_METRIC_NAMES = ("ndcg_at_10", "recall_at_10")
"""The columns that the new-link protocol stores in place of ranks."""

_METADATA_FILE = "run.json"
_RANKS_FILE = "ranks.parquet"
_DETAILS_PREFIX = "details-"
_FORMAT_VERSION = 2
# A run with a rank under each of `FILTER_NAMES` is written in this version, so that older readers open it.
_TWO_FILTER_FORMAT_VERSION = 1
_MAX_DIRECTORY_PREFIX_LENGTH = 100


@dataclass(frozen=True, eq=False)
class Run:
    """The ranks that one fitted model gave to the answers of one evaluation set."""

    config: dict[str, Any]
    """All that determines the result, including every setting and the data's hash. Stored as `plan`."""
    fit_info: dict[str, Any]
    """`seconds`, `parameters`, `peak_memory_mb`, `environment`, validation `curve`. Stored as `fit`."""
    ranks: pl.DataFrame
    """A row for each query: `QUERY_ENTITY_COLUMN`, optionally `HISTORY_COLUMN`, and either the answer's
    rank under each filter or `LIST_METRIC_NAMES`."""
    calibration: list[dict[str, Any]] = field(default_factory=list)
    """For a model with probabilities, the `calibration_error` of each group of queries. The first has all."""
    details: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Larger tables, by name, that no result needs. `load` reads them only on request."""

    @property
    def filter_names(self) -> list[str]:
        """The columns of `ranks` that hold ranks."""
        other_columns = (QUERY_ENTITY_COLUMN, HISTORY_COLUMN, *LIST_METRIC_NAMES)
        return [name for name in self.ranks.columns if name not in other_columns]

    def compute_query_metrics(self, filter_name: str | None) -> dict[str, Array]:
        """Return each metric's value for each query under `filter_name`, or `LIST_METRIC_NAMES` for None."""
        if filter_name is None:
            return {name: self.ranks[name].to_numpy() for name in LIST_METRIC_NAMES}
        return metrics.compute_query_metrics(self.ranks[filter_name].drop_nans().to_numpy())

    def save(self, records_directory: Path) -> None:
        """Write this run's directory atomically, unless another process has recorded the same run."""
        directory = get_run_directory(self.config, records_directory)
        try:
            with write_directory_atomically(directory, _METADATA_FILE) as temporary_directory:
                (temporary_directory / _METADATA_FILE).write_text(self._format_metadata(), encoding="utf-8")
                self.ranks.write_parquet(
                    temporary_directory / _RANKS_FILE, compression_level=19, statistics=False
                )
                for name, table in self.details.items():
                    table.write_parquet(temporary_directory / f"{_DETAILS_PREFIX}{name}.parquet")
        except ColdlinkError:
            if not (directory / _METADATA_FILE).exists():
                raise

    @classmethod
    def load(cls, directory: Path, *, with_details: bool = False) -> Self:
        """Read the run that `save` wrote to `directory`, and its `details` if `with_details` is true."""
        try:
            metadata = json.loads((directory / _METADATA_FILE).read_text(encoding="utf-8"))
            if metadata["format"] > _FORMAT_VERSION:
                raise ColdlinkError(f"{directory} was written by a newer coldlink: upgrade to read it.")
            ranks = pl.read_parquet((directory / _RANKS_FILE).read_bytes())
            details = {
                path.stem.removeprefix(_DETAILS_PREFIX): pl.read_parquet(path.read_bytes())
                for path in (directory.glob(f"{_DETAILS_PREFIX}*.parquet") if with_details else ())
            }
            return cls(metadata["plan"], metadata["fit"], ranks, metadata.get("calibration", []), details)
        except ColdlinkError:  # It is a ValueError too.
            raise
        except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise ColdlinkError(
                f"The run record {directory} is damaged: delete it, and repeat the run."
            ) from error

    def _format_metadata(self) -> str:
        """Return the JSON of `run.json`, with one line for each top-level key."""
        has_two_filters = tuple(self.filter_names) == FILTER_NAMES
        metadata = {
            "format": _TWO_FILTER_FORMAT_VERSION if has_two_filters else _FORMAT_VERSION,
            "plan": self.config,
            "metrics": {name: self._compute_metrics(name) for name in self.filter_names}
            or self._compute_metrics(None),
            **({"calibration": self.calibration} if self.calibration else {}),
            "fit": self.fit_info,
        }
        lines = [f' "{key}": {json.dumps(value)}' for key, value in metadata.items()]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def _compute_metrics(self, filter_name: str | None) -> dict[str, float]:
        per_query_metrics = self.compute_query_metrics(filter_name)
        return {name: float(values.mean()) for name, values in per_query_metrics.items()}


def get_run_directory(config: dict[str, Any], records_directory: Path) -> Path:
    """Return the directory of the run with `config`. Its name is a readable prefix and a hash of `config`."""
    prefix = "{dataset}-{model}-{part}-k{shots}-seed{seed}".format(**config)
    safe_prefix = re.sub(r"[^A-Za-z0-9-]+", "_", prefix)[:_MAX_DIRECTORY_PREFIX_LENGTH]
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()
    return records_directory / f"{safe_prefix}-{digest[:10]}"


def find_run(config: dict[str, Any], records_directory: Path | None) -> Run | None:
    """Return the run with `config` and its details, or None if `records_directory` is None or lacks it."""
    if records_directory is None:
        return None
    directory = get_run_directory(config, records_directory)
    return Run.load(directory, with_details=True) if directory.exists() else None


def create_records_directory(records: StrPath | None) -> Path | None:
    """Return the directory that the argument `records` names, and create it if it does not exist."""
    if records is None:
        return None
    records_directory = Path(records).expanduser()
    records_directory.mkdir(parents=True, exist_ok=True)
    return records_directory


def load_runs(records_directory: StrPath) -> list[Run]:
    """Read every run in `records_directory`, in the order of the directory names."""
    metadata_paths = sorted(Path(records_directory).expanduser().glob(f"*/{_METADATA_FILE}"))
    if not metadata_paths:
        raise ColdlinkError(
            t"{records_directory} contains no run record: run a benchmark or a backtest with "
            t"{Parameter('records')} first."
        )
    return [Run.load(path.parent) for path in metadata_paths]
