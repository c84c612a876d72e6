"""The values of `Run.config`. They are hashed into the names of run directories, so they must not change."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from coldlink.graph import Vocabulary
from coldlink.models.base import Settings
from coldlink.utils.arrays import Array


def compute_data_hash(vocabularies: Iterable[Vocabulary], arrays: Iterable[Array]) -> str:
    """Return a hash of the labels of `vocabularies` and the bytes of `arrays`."""
    digest = hashlib.sha256()
    for vocabulary in vocabularies:
        digest.update("\0".join(vocabulary.text.to_list()).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def describe_settings(settings: Settings) -> dict[str, Any]:
    """Return `settings` without the seed, with the values that a record read from disk has."""
    values = json.loads(json.dumps(asdict(settings), default=str))
    return {name: value for name, value in values.items() if name != "seed"}


def format_preset(preset: str, overrides: Mapping[str, Any]) -> str:
    """Return the `preset` column: `preset`, then each `name=value`, as JSON without enclosing quotes."""
    assignments = (f"{name}={json.dumps(value, default=str).strip('"')}" for name, value in overrides.items())
    return " ".join([preset, *assignments])


def get_dataset_name(source: object) -> str:
    """Return the `dataset` column for `source`: the name of its first path without extensions, or "facts"."""
    if isinstance(source, list | tuple) and source:
        source = source[0]
    if not isinstance(source, str | PathLike) or "://" in str(source):  # A URI may contain a password.
        return "facts"
    return Path(source).expanduser().absolute().name.partition(".")[0] or "facts"
