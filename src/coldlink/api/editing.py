"""Modifying or replacing a model file safely, and describing what changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from coldlink.api.entry_points import find_model_file, load
from coldlink.api.predictor import Predictor
from coldlink.api.replacement import require_lossless_replacement
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Concepts, Graph, Memberships, Vocabulary
from coldlink.io.parsing.conventions import Conventions
from coldlink.io.serialization import require_replaceable_model
from coldlink.task.few_shot import build_training_graph
from coldlink.utils.filesystem import StrPath, locked
from coldlink.utils.logging import log_info
from coldlink.utils.text import format_count


@contextmanager
def edit_model_file(path: StrPath) -> Iterator[Predictor]:
    """Yield the predictor of a model file, then save it if the block changed its graph, and log the changes.

    The file's write lock is held from loading to saving, so concurrent edits lose no update.

    Raises:
        ColdlinkError: `path` is not a model file.
    """
    require_model_file(path)
    with locked(path):
        predictor = load(path)
        original_graph = predictor.graph
        yield predictor
        changes = describe_changes(original_graph, predictor.graph)
        if changes:
            predictor.save(path)
    summary = ", ".join(changes) or "nothing changed"
    log_info(f"{path}: {summary}; it contains {format_count(len(predictor.graph.facts), 'fact')}.")


def describe_changes(before: Graph, after: Graph) -> list[str]:
    """Return a phrase for each difference that one `add` or `remove` made, such as "added 3 facts"."""
    old_memberships, new_memberships = _list_changed_memberships(before.concepts, after.concepts)
    count_differences = {
        "fact": len(after.facts) - len(before.facts),
        "concept pair": len(new_memberships) - len(old_memberships),
    }
    changes = []
    for noun, difference in count_differences.items():
        if difference:
            verb = "added" if difference > 0 else "removed"
            changes.append(f"{verb} {format_count(abs(difference), noun)}")
    has_same_count = len(old_memberships) == len(new_memberships)
    if has_same_count and not np.array_equal(old_memberships.pack_keys(), new_memberships.pack_keys()):
        changes.append("replaced some concept pairs")
    elif has_same_count and not np.array_equal(old_memberships.since, new_memberships.since):
        changes.append("changed the start time of some concept pairs")
    if erased_count := _count_erased_labels(before.entities, after.entities):
        changes.append(f"erased {format_count(erased_count, 'name')}")
    old_aliases, new_aliases = (Conventions.from_graph(graph).aliases for graph in (before, after))
    if old_aliases != new_aliases:
        changes.append("erased aliases" if len(new_aliases) < len(old_aliases) else "stored the new aliases")
    if not erased_count and not np.array_equal(before.titles.content, after.titles.content):
        changes.append("updated titles")
    if not changes and before.conventions != after.conventions:
        changes.append("stored how the tables are read")
    return changes


def refit_model_file(path: StrPath, refit: Callable[[Predictor], Predictor]) -> Predictor:
    """Replace the model file `path` with `refit` of its predictor, and return the result.

    Other writers are not blocked by the training. If one changes the file, it is repeated under the lock.
    """
    version = _get_file_version(path)
    predictor = refit(load(path))
    with locked(path):
        if _get_file_version(path) != version:
            log_info(f"{path} changed during the training, so it is refitted again.")
            predictor = refit(load(path))
        predictor.save(path)
    return predictor


def fit_to_model_file(path: StrPath, graph: Graph, fit: Callable[[], Predictor], force: bool) -> Predictor:
    """Save the result of `fit`, which trains on `graph`, to `path`, and return it.

    Raises:
        ColdlinkError: `force` is False, and `path` is a model whose data would be lost or restored. This is
            checked before the training, and again under the lock.
    """
    if not force:
        require_lossless_replacement(path, build_training_graph(graph))
    predictor = fit()
    with locked(path):
        if not force:
            require_lossless_replacement(path, predictor.graph)
        predictor.save(path)
    return predictor


def require_model_file(path: StrPath) -> None:
    """Raise `ColdlinkError` unless `path` is a model file."""
    if find_model_file(path) is None:
        raise ColdlinkError(f"{path} is not a saved model. Create one with `coldlink fit`.")


def require_writable_model_path(output: StrPath) -> None:
    """Raise `ColdlinkError` unless a model can be saved to `output` without overwriting other data."""
    require_replaceable_model(output)
    with locked(output):  # Acquiring the lock fails if the directory is missing or read-only.
        pass


def _list_changed_memberships(before: Concepts, after: Concepts) -> tuple[Memberships, Memberships]:
    """Return the old and the new memberships of some entities, which include all whose concepts changed."""
    if before.stored is not after.stored:
        return before.get_memberships(), after.get_memberships()
    entity_ids = np.union1d(before.revised, after.revised)
    return before.of(entity_ids), after.of(entity_ids)


def _count_erased_labels(before: Vocabulary, after: Vocabulary) -> int:
    if before.stored is after.stored:
        return 0
    return int((before.text != after.text.head(len(before))).sum())


def _get_file_version(path: StrPath) -> tuple[int, int, int]:
    status = Path(path).expanduser().stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
