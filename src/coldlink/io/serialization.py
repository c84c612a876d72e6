"""The model file: a graph and a model's state as safetensors. Loading it never runs code.

| tensor                                   | dtype         | content                                      |
| ---------------------------------------- | ------------- | -------------------------------------------- |
| `description`                            | uint8 (JSON)  | An object with the keys listed below         |
| `labels/{entities,relations,concepts}`   | uint8 (JSON)  | A list of labels, indexed by id              |
| `facts/{subject,relation,object}`        | int32         | The ids of the visible facts                 |
| `facts/time`                             | float64       | Their times                                  |
| `concepts/{entity,concept}`              | int32         | The ids of the concept memberships           |
| `concepts/since`                         | float64       | The time from which each membership holds    |
| `titles/content`                         | uint8         | The entities' titles, if any has one         |
| `titles/offsets`                         | int64         | The start of each entity's title             |
| `model/NAME`                             | any, or uint8 | The model's arrays; raw bytes if in `packed` |

| key of `description`          | content                                                              |
| ----------------------------- | -------------------------------------------------------------------- |
| `model`, `meta`               | The model's name, and the JSON part of its state                     |
| `packed`                      | The dtype and shape of each array whose dtype safetensors lacks      |
| `axis`                        | The fields of the graph's `TimeAxis`                                 |
| `integer_ids`, `conventions`  | The graph's fields of those names                                    |

The safetensors metadata has only `coldlink_format` (the version) and `checksum` (a CRC-32 of all tensors).
JSON is stored in tensors because safetensors limits its header to 100 MB.

The file of a *large* graph differs, so that opening it or adding to it does not read or write all of it:

- Its labels are Arrow IPC files, and `derived/LAYER/RECORD/FIELD` has its indexes: see `graph.derived`.
- It may end in updates: see `model_file.updates`. The current one has the `description` that applies, the
  added `labels/` and `facts/`, and as `concepts/` all memberships of `revised_entities`.
- When it is memory-mapped, its checksum is computed only if it has changed: see `model_file.verification`.
"""

import mmap
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
lazy from safetensors import SafetensorError
lazy from safetensors.numpy import save_file

from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.graph.derived import add_prefix, select_prefixed
from coldlink.io.model_file import graphs
from coldlink.io.model_file.tensors import (
    LENGTH_FIELD_BYTES,
    TensorHeader,
    compute_checksum,
    decode_json,
    encode_json,
    get_header_end,
    has_safetensors_signature,
    pack_arrays,
    unpack_arrays,
)
from coldlink.io.model_file.updates import POINTER_NAME, UpdateLayout, append_update, read_update
from coldlink.io.model_file.verification import FileSignature, is_verified, record_verification
from coldlink.utils.arrays import Array
from coldlink.utils.filesystem import StrPath, locked, write_atomically
from coldlink.utils.overwriting import require_replaceable
from coldlink.utils.text import get_first_line

FORMAT_VERSION = 2
"""Version 2 adds the time zone to `axis`, and the fit options and edit history to `meta`."""

MIN_LARGE_GRAPH_SIZE = 3_000_000
"""In facts plus weighted entities. Deriving the indexes of a smaller graph takes about a second at most."""

_FACTS_PER_ENTITY = 20
# A file is written again, without its superseded updates, once they exceed this fraction of it.
_MAX_UPDATE_FRACTION = 0.1
_MODEL_PREFIX = "model/"
_VERSION_KEY = "coldlink_format"
_SUFFIX = ".coldlink"
# The header of a model file has both strings, so either one identifies a damaged file.
_HEADER_MARKER_PATTERN = re.compile(rb'"coldlink_format"(?:\s*:\s*"(\d{1,9})")?|"labels/entities"')
_MAX_INSPECTED_HEADER_BYTES = 2**20


class DamagedModelError(ColdlinkError):
    """A file cannot be parsed as a model file."""


class ModelFile(NamedTuple):
    """The contents of a model file. The fields are the arguments of `write_model`."""

    graph: Graph
    model_name: str
    meta: dict[str, Any]
    arrays: dict[str, Array]


class _Origin(NamedTuple):
    """The version of a large file that a graph's stored layers were loaded from."""

    signature: FileSignature
    layout: UpdateLayout
    model_checksum: str


def is_model_file(path: StrPath) -> bool:
    """Return whether `path` has the suffix or the first bytes of a model file, even a damaged one."""
    path = Path(path).expanduser()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        prefix = file.read(LENGTH_FIELD_BYTES + 1)
    return path.suffix == _SUFFIX or has_safetensors_signature(prefix)


def require_replaceable_model(path: StrPath) -> None:
    """Raise `ColdlinkError` unless `path` is absent, empty, or a model file that no newer version wrote."""
    require_replaceable(path, "a saved model", _inspect_header)


def write_model(
    path: StrPath,
    graph: Graph,
    model_name: str,
    meta: Mapping[str, Any],
    arrays: Mapping[str, Array],
    *,
    compact: bool = True,
    derive_data: Callable[[Graph], None] = lambda _: None,
) -> None:
    """Atomically save the visible facts of `graph`, and a model's state.

    Args:
        path: The model file.
        graph: The graph.
        model_name: The name under which the model's class is registered.
        meta: The JSON part of the state.
        arrays: The other part.
        compact: If False, the additions to a large graph are saved as an update, and only that is written if
            the graph was loaded from `path`. The file then retains what the additions have replaced.
        derive_data: Called with the stored layers of a large graph, to request the derived data to save.
    """
    model_tensors, packed_layouts = pack_arrays(arrays)
    description = {"model": model_name, "meta": dict(meta), "packed": packed_layouts}
    is_large = len(graph.facts) + _FACTS_PER_ENTITY * len(graph.entities) >= MIN_LARGE_GRAPH_SIZE
    if is_large:
        description["model_checksum"] = compute_checksum(model_tensors)
    tensors = {"description": encode_json(description | graphs.describe_graph(graph))}
    update = None
    if is_large and not compact and not len(graph.facts.hidden.facts) and graph.facts.cutoff_time == np.inf:
        update = tensors | graphs.encode_additions(graph)
        if _try_append(path, graph, update, str(description["model_checksum"])):
            return
    if update is None or not graphs.has_valid_stored_ids(graph):
        graph, update = graph.compact(), None
    if is_large:
        derive_data(graphs.drop_additions(graph))
    tensors |= graphs.encode_stored_layers(graph, is_large) | add_prefix(model_tensors, _MODEL_PREFIX)
    _replace_file(path, tensors, is_large, update if graphs.has_additions(graph) else None)


def read_model(path: StrPath, mapped: bool = True) -> ModelFile:
    """Load a model file. If `mapped`, its arrays are memory-mapped copy-on-write, except on Windows.

    Overwriting a mapped file in place kills the process, so a long-lived one should pass `mapped=False`.
    """
    try:
        with Path(path).expanduser().open("rb", buffering=0) as file:
            return _parse_file(file, path, mapped and os.name != "nt")
    except ColdlinkError:  # It is a ValueError too.
        raise
    except OSError as error:
        raise ColdlinkError(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError:
        raise DamagedModelError(
            f"{path} is truncated or damaged. Restore a backup, or fit it again from its tables."
        ) from None


def _try_append(path: StrPath, graph: Graph, update: Mapping[str, Array], model_checksum: str) -> bool:
    """Append `update` and return True, if `path` is still the file that the rest of the model came from."""
    origin, *other_origins = (data.origin for data in graphs.get_derived_data(graph).values())
    if not isinstance(origin, _Origin) or any(other is not origin for other in other_origins):
        return False
    layout = origin.layout
    has_space = layout.committed_size - layout.base_size <= _MAX_UPDATE_FRACTION * layout.base_size
    target = Path(path).expanduser()
    with locked(path):
        if not (has_space and model_checksum == origin.model_checksum and os.access(target, os.W_OK)):
            return False
        with target.open("rb+") as file:
            status = os.fstat(file.fileno())
            # Another hard link, such as that of a backup, must keep the old content.
            if FileSignature.from_status(status) != origin.signature or status.st_nlink > 1:
                return False
            append_update(file, layout, update)
            record_verification(path, FileSignature.from_status(os.fstat(file.fileno())))
    return True


def _replace_file(
    path: StrPath, tensors: dict[str, Array], is_large: bool, update: Mapping[str, Array] | None
) -> None:
    metadata = {_VERSION_KEY: str(FORMAT_VERSION), "checksum": compute_checksum(tensors)}
    if is_large:
        tensors = tensors | {POINTER_NAME: np.zeros(1, np.uint64)}
    with locked(path):
        with write_atomically(path) as temporary_path:
            require_replaceable_model(path)
            try:
                save_file(tensors, temporary_path, metadata)
            except SafetensorError as error:
                raise ColdlinkError(f"Cannot write {path}: {get_first_line(error)}.") from None
            if update is not None:
                with temporary_path.open("rb+") as file:
                    header = TensorHeader.from_bytes(np.fromfile(file, np.uint8, _MAX_INSPECTED_HEADER_BYTES))
                    append_update(file, UpdateLayout.from_header(header), update)
        if is_large:
            record_verification(path, FileSignature.from_status(Path(path).expanduser().stat()))


def _parse_file(file: BinaryIO, path: StrPath, mapped: bool) -> ModelFile:
    signature = FileSignature.from_status(os.fstat(file.fileno()))
    if mapped and signature.size:
        # Without a reservation for pages that are never written, the file may exceed the memory.
        flags = mmap.MAP_PRIVATE | mmap.MAP_NORESERVE
        content = np.frombuffer(mmap.mmap(file.fileno(), 0, flags), np.uint8)
    else:
        content = np.fromfile(file, np.uint8)
    header = _parse_header(content, path)
    tensors = header.view_tensors(content)
    is_large = tensors.pop(POINTER_NAME, None) is not None
    if not (is_large and mapped and is_verified(path, signature)):
        if compute_checksum(tensors) != header.metadata["checksum"]:
            raise ValueError("invalid checksum")
        if is_large:
            record_verification(path, signature)

    update, layout = read_update(file, header) if is_large else ({}, None)
    description = decode_json((update or tensors)["description"])
    origin = layout and _Origin(signature, layout, description["model_checksum"])
    graph = graphs.decode_graph(tensors, update, description, origin)
    arrays = unpack_arrays(select_prefixed(tensors, _MODEL_PREFIX), description["packed"])
    return ModelFile(graph, description["model"], description["meta"], arrays)


def _parse_header(content: Array, path: StrPath) -> TensorHeader:
    """Return the header of a file, after checking that it is that of a model in a supported version."""
    is_safetensors = has_safetensors_signature(content[: LENGTH_FIELD_BYTES + 1].tobytes())
    if not is_safetensors or _VERSION_KEY not in (header := TensorHeader.from_bytes(content)).metadata:
        raise DamagedModelError(f"{path} is not a coldlink model. Create one with `coldlink fit`.")
    version = int(header.metadata[_VERSION_KEY])
    _reject_newer_version(version, path)
    if version < 1:
        raise ValueError("invalid version")
    return header


def _inspect_header(path: Path) -> bool:
    """Return whether `path` is a model file, even a damaged one. Raise `ColdlinkError` for a newer one."""
    with path.open("rb") as file:
        prefix = file.read(_MAX_INSPECTED_HEADER_BYTES)
    if not has_safetensors_signature(prefix):
        return path.suffix == _SUFFIX
    header_end = get_header_end(prefix)
    versions = _HEADER_MARKER_PATTERN.findall(prefix[:header_end])
    for version in filter(None, versions):
        _reject_newer_version(int(version), path)
    return bool(versions) or (path.suffix == _SUFFIX and path.stat().st_size < header_end)


def _reject_newer_version(version: int, path: StrPath) -> None:
    if version > FORMAT_VERSION:
        raise ColdlinkError(
            f"{path} has format version {version}, but this release supports only versions up to "
            f"{FORMAT_VERSION}. Upgrade coldlink."
        )
