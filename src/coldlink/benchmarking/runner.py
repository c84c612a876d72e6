"""The public calls `split`, which creates a benchmark, and `benchmark`, which evaluates models on one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from coldlink.api import read
from coldlink.benchmarking.configs import EvaluationConfig, ModelConfig
from coldlink.benchmarking.protocols import BenchmarkProtocol, BenchmarkSource, FewShotProtocol, open_protocol
from coldlink.benchmarking.runs import RunGrid
from coldlink.datasets.splitting import SplitSettings, split_graph
from coldlink.exceptions import ColdlinkError
from coldlink.graph import Graph
from coldlink.io import TableSource
from coldlink.io.readers.benchmark_directory import write_benchmark
from coldlink.models import registry
from coldlink.models.base import ModelSpecifier
from coldlink.recording.records import create_records_directory
from coldlink.recording.results import require_evaluated_model, tabulate_runs
from coldlink.task.few_shot import RANDOM_SHOTS, Shots
from coldlink.utils.distributed import Cluster
from coldlink.utils.filesystem import StrPath, require_empty_directory
from coldlink.utils.messages import Parameter
from coldlink.utils.validation import is_integer, reject_unknown_names, require_integer


class SplitKeywords(TypedDict, total=False):
    """The fields of `SplitSettings`, as keyword arguments of `split`."""

    seed: int
    min_facts: int
    max_facts: int
    share: float
    ratios: tuple[float, ...]
    name: str


def split(
    source: Graph | TableSource, output: StrPath | None = None, **settings: Unpack[SplitKeywords]
) -> Graph:
    """Create a few-shot benchmark, by drawing three meta sets of unseen entities from a graph.

    Args:
        source: A graph, or anything that `read` takes.
        output: A new or empty directory to write the benchmark to.
        **settings: `min_facts` (10) and `max_facts` (25) bound the fact count of an unseen entity, inclusive.
            `share` (0.5) is the fraction of such entities to draw, with `seed` (0). `ratios` (8, 1, 1) are
            the relative sizes of the meta-train, meta-validation and meta-test sets. `name` is the `dataset`
            in results, by default the name of `output`.

    Returns:
        The graph with its split. It lacks the facts that link two meta sets and, where an unseen entity has
        facts with another entity in both directions at one time, those of one direction.

    Raises:
        ColdlinkError: A setting is unknown or invalid, `source` is unreadable or has too few entities, or
            `output` is not empty.
    """
    reject_unknown_names(settings, [field.name for field in fields(SplitSettings)], "split", "setting")
    output_directory = None if output is None else Path(output).expanduser()
    keywords: dict[str, Any] = dict(settings)
    if output_directory is not None:
        require_empty_directory(output_directory)
        keywords.setdefault("name", output_directory.resolve().name)
    split_settings = SplitSettings(**keywords)
    graph = split_graph(source if isinstance(source, Graph) else read(source), split_settings)
    if output_directory is not None:
        write_benchmark(graph, output_directory)
    return graph


def benchmark(
    source: BenchmarkSource,
    models: ModelSpecifier | Iterable[ModelSpecifier] = ("evidence",),
    shots: Shots | Iterable[Shots] = (1, 3),
    seeds: int = 1,
    preset: str = "default",
    names: bool = False,
    part: str | Iterable[str] = "test",
    settings: Mapping[str, Any] | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    train_shots: int | None = None,
    protocol: str = "few-shot",
    concepts: bool = True,
    batch_size: int | None = None,
    records: StrPath | None = None,
    against: str | None = None,
    device: str | None = None,
    cluster: Cluster = None,
) -> pl.DataFrame:
    """Fit each model, and evaluate it on a benchmark's held-out queries.

    Args:
        source: A benchmark directory, the name of a published benchmark, or a graph with a split. The
            protocols "tgb" and "emerging" also take any graph, or any source that `read` accepts.
        models: Registered names, `Model` subclasses, or "file.py:Class".
        shots: Numbers of support facts for each unseen entity, or "random" for 1, 3 or 5.
        seeds: The number of fits to average, with seeds 0 to `seeds` - 1.
        preset: The preset of every model: "default", or "paper" where a model has one.
        names: Whether models may read entity names.
        part: "test", "valid", or both, which share their fits.
        settings: Overrides of the preset, for every model.
        vary: Ablations. Each value of each setting is an additional run with that one override.
        train_shots: The shot count that models are trained and validated for, regardless of `shots`.
        protocol: "few-shot"; "completion" for the directory's train, valid and test files; or "tgb" or
            "emerging", which split the facts by time.
        concepts: Under "tgb" and "emerging", whether models may read concepts.
        batch_size: Under "tgb", the number of held-out facts that become visible together. By default, a
            query sees every earlier fact.
        records: A directory that stores each run. Runs that it already contains are not repeated.
        against: The name of one of `models`. Each row then has its difference in MRR from that baseline.
        device: As for `fit`.
        cluster: A Dask scheduler's address, or a client, whose workers run the fits.

    Returns:
        A row for each model, ablation, part, shot count and filter, with MRR, Hits@k, their 95% intervals,
        and the cost of the fit.

    Raises:
        ColdlinkError: An argument or a setting is invalid, `source` is not a benchmark, or `shots` leaves no
            query. All of these are detected before the first fit.
    """
    model_classes = [registry.resolve_model_class(model) for model in _to_unique_list(models)]
    if not model_classes:
        raise ColdlinkError("A benchmark needs at least one model.", "models")
    ablations = [{name: value} for name, values in (vary or {}).items() for value in values]
    model_configs = [
        ModelConfig(model_class, preset, dict(settings or {}) | ablation, names, train_shots, device)
        for model_class in model_classes
        for ablation in [{}, *ablations]
    ]
    shot_counts = _parse_shots(shots)
    require_integer("seeds", seeds)
    require_evaluated_model(against, [registry.get_model_name(model_class) for model_class in model_classes])

    records_directory = create_records_directory(records)
    opened_protocol = open_protocol(source, protocol, concepts=concepts, batch_size=batch_size)
    evaluations = _build_evaluations(opened_protocol, _to_unique_list(part), shot_counts)
    runs = RunGrid(model_configs, seeds, evaluations).collect_runs(records_directory, cluster)
    return tabulate_runs(runs, against)


def _parse_shots(shots: Shots | Iterable[Shots]) -> list[Shots]:
    """Return the distinct shot counts, with NumPy integers converted so that JSON can store them."""
    shot_counts = _to_unique_list(shots)
    if not shot_counts or not all(count == RANDOM_SHOTS or is_integer(count, 0) for count in shot_counts):
        raise ColdlinkError(
            t"{Parameter('shots')} must be integers of at least 0 or 'random', not {shot_counts}.", "shots"
        )
    return [RANDOM_SHOTS if count == RANDOM_SHOTS else int(count) for count in shot_counts]


def _build_evaluations(
    protocol: BenchmarkProtocol, parts: Sequence[str], shot_counts: Sequence[Shots]
) -> list[EvaluationConfig]:
    if not parts:
        raise ColdlinkError(t"{Parameter('part')} must be 'test', 'valid' or both, not empty.", "part")
    if not isinstance(protocol, FewShotProtocol):
        shot_counts = [0]  # No other protocol has support facts.
    return [
        EvaluationConfig.from_protocol(part_protocol, shots)
        for part_protocol in map(protocol.select_part, parts)
        for shots in shot_counts
    ]


def _to_unique_list(value: Any) -> list[Any]:
    """Return the distinct items of an argument that is one value or an iterable of values, in order."""
    items = [value] if isinstance(value, int | str | type) else value
    return list(dict.fromkeys(items))
