"""Training of the pretrained weights that ship with the package."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open

from coldlink.datasets.synthetic_logs import generate_log
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Concepts, Graph
from coldlink.models.evidence.model import Evidence
from coldlink.models.evidence.serialization import PRETRAINED_PATH, save_weights_file
from coldlink.task.few_shot import build_training_graph
from coldlink.utils.filesystem import StrPath, write_atomically
from coldlink.utils.overwriting import require_replaceable

# One synthetic log is added for so many queries of each real graph.
_QUERIES_PER_SYNTHETIC_LOG = 1_000
_FACTS_PER_SYNTHETIC_LOG = 4_000
_FILE_KIND = "a file of pretrained weights"


def pretrain_weights(graphs: Sequence[Graph], path: StrPath, queries: int, seed: int) -> None:
    """Train one set of weights on several graphs, and save it.

    A graph with concepts is also used with names alone and with neither, as many users' files are. Synthetic
    logs of many kinds are added.

    Args:
        graphs: The training graphs. The validation and test facts of a benchmark are excluded.
        path: The .safetensors file to write.
        queries: The number of training queries to simulate from each variant of each graph.
        seed: The random seed.

    Raises:
        ColdlinkError: `path` has another suffix or is another kind of file, or a graph has too few facts.
    """
    if Path(path).suffix != ".safetensors":
        raise ColdlinkError(f"The weights must be written to a .safetensors file, not to {path}.")
    require_replaceable(path, _FILE_KIND, _is_weights_file)  # Fail before the training, not after it.
    variants = []
    for graph in map(build_training_graph, graphs):
        variants.append((graph, True))
        if len(graph.concepts.labels):
            variants += [(replace(graph, concepts=Concepts()), use_names) for use_names in (True, False)]
    logs = [
        generate_log(_FACTS_PER_SYNTHETIC_LOG, seed + index)
        for index in range(queries // _QUERIES_PER_SYNTHETIC_LOG)
    ]
    models = Evidence.fit_jointly(variants, Evidence.build_settings(queries=queries, seed=seed), logs)
    log_weights = [model.weights for model in models if model.statistics.counts_votes]
    weights = next(
        (model.weights for model in models if not model.statistics.counts_votes), models[0].weights
    )
    with write_atomically(path, lock=False) as temporary_path:
        require_replaceable(path, _FILE_KIND, _is_weights_file)
        save_weights_file(weights, log_weights[0].hazard if log_weights else None, temporary_path)


def _is_weights_file(path: Path) -> bool:
    """Return whether `path` has tensors, each with the name of one in the shipped weights."""
    try:
        with safe_open(path, "numpy") as file, safe_open(PRETRAINED_PATH, "numpy") as shipped_file:
            return bool(file.keys()) and set(file.keys()) <= set(shipped_file.keys())
    except SafetensorError:
        return False
