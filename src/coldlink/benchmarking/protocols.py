"""The few-shot and completion protocols, and the choice of a protocol by name."""

from os import PathLike
from pathlib import Path

from coldlink.benchmarking.base_protocol import VALIDATION_SAMPLE_SIZE, BenchmarkProtocol
from coldlink.benchmarking.forecast_protocols import EmergingProtocol, TgbProtocol, reject_forecast_options
from coldlink.datasets.download import CHECKSUMS, download, resolve_published_name
from coldlink.exceptions import ColdlinkError, InsufficientDataError
from coldlink.graph import Facts, Graph
from coldlink.io.readers.benchmark_directory import is_benchmark_directory, read_benchmark
from coldlink.io.readers.triple_directory import read_completion_splits
from coldlink.task import few_shot
from coldlink.task.evaluator import EvaluationSet
from coldlink.task.few_shot import Shots
from coldlink.utils.filesystem import StrPath
from coldlink.utils.messages import Parameter
from coldlink.utils.validation import require_choice

type BenchmarkSource = StrPath | Graph
"""A benchmark directory, the name of a published benchmark, or a graph with a split."""


class FewShotProtocol(BenchmarkProtocol):
    """The protocol of the FILT paper: queries about unseen entities, with a few support facts each."""

    name = "few-shot"

    def __init__(self, source: BenchmarkSource) -> None:
        graph = source if isinstance(source, Graph) else read_benchmark(_resolve_directory(source))
        if graph.split is None:
            raise ColdlinkError("The graph has no meta sets: create them with coldlink.split(graph).")
        self.dataset = graph.split.name
        self.full_graph = graph
        self.training_graph = few_shot.build_training_graph(graph)
        self._split = graph.split

    def build_evaluation_set(self, shots: Shots) -> EvaluationSet:
        if self.part == "test":
            all_links = self.full_graph.facts.get_visible().to_links()
            evaluation_set = few_shot.build_evaluation_set(
                self.training_graph, self._split.test, shots, all_links
            )
        else:
            evaluation_set = self.build_validation_set(shots)
        if not len(evaluation_set.links):
            raise InsufficientDataError(
                t"{Parameter('shots', shots)} leaves no query, because every fact of the {self.part} "
                t"entities of {self.dataset} is a support fact: use fewer shots."
            )
        return evaluation_set

    def build_validation_set(self, shots: Shots) -> EvaluationSet:
        return few_shot.build_evaluation_set(self.training_graph, self._split.valid, shots)


class CompletionProtocol(BenchmarkProtocol):
    """Standard link prediction on a directory's train, valid and test files.

    Each held-out fact is queried from both ends. There are no support facts, so `shots` is ignored.
    """

    name = "completion"

    def __init__(self, source: BenchmarkSource) -> None:
        if isinstance(source, Graph):
            raise ColdlinkError(
                "The completion protocol needs a directory with train, valid and test files, not a graph."
            )
        directory = _resolve_directory(source)
        self.dataset = directory.resolve().name
        self.full_graph, (train_facts, self._valid_facts, self._test_facts) = read_completion_splits(
            directory
        )
        held_out_facts = self._valid_facts.concatenate(self._test_facts)
        # A fact that is both held out and in the training file stays a training fact.
        self.training_graph = self.full_graph.mask_facts(held_out_facts).add_facts(train_facts).compact()

    def build_evaluation_set(self, shots: Shots) -> EvaluationSet:
        if self.part == "valid":
            return self._sample_validation_set(stride=1)
        return self._build_from_facts(self._test_facts, true_facts=self.full_graph.facts.get_visible())

    def build_validation_set(self, shots: Shots) -> EvaluationSet:
        return self._sample_validation_set(stride=max(1, len(self._valid_facts) // VALIDATION_SAMPLE_SIZE))

    def _sample_validation_set(self, stride: int) -> EvaluationSet:
        true_facts = self.training_graph.facts.get_visible().concatenate(self._valid_facts)
        return self._build_from_facts(self._valid_facts[::stride], true_facts)

    def _build_from_facts(self, query_facts: Facts, true_facts: Facts) -> EvaluationSet:
        trained_relations = self.training_graph.relation_counts > 0
        return EvaluationSet(
            self.training_graph, query_facts.to_links(), true_facts, trained_relations, "time-aware"
        )


def open_protocol(
    source: BenchmarkSource,
    name: str = "few-shot",
    part: str = "test",
    *,
    concepts: bool = True,
    batch_size: int | None = None,
) -> BenchmarkProtocol:
    """Read `source`, and return the protocol `name` on it, set to evaluate on `part`."""
    protocol_classes = (FewShotProtocol, CompletionProtocol, TgbProtocol, EmergingProtocol)
    require_choice("protocol", name, tuple(protocol_class.name for protocol_class in protocol_classes))
    reject_forecast_options(name, concepts, batch_size)
    if name == TgbProtocol.name:
        return TgbProtocol(source, concepts, batch_size).select_part(part)
    if name == EmergingProtocol.name:
        return EmergingProtocol(source, concepts).select_part(part)
    protocol_class = FewShotProtocol if name == FewShotProtocol.name else CompletionProtocol
    return protocol_class(source).select_part(part)


def _resolve_directory(source: StrPath) -> Path:
    """Return the directory `source`, or download the published benchmark of that name."""
    if not isinstance(source, str | PathLike):
        raise ColdlinkError("A table has no meta sets: create them with coldlink.split(table).")
    directory = Path(source).expanduser()
    if isinstance(source, str) and not is_benchmark_directory(directory) and resolve_published_name(source):
        return download(source)
    if not directory.exists():
        raise ColdlinkError(f"{source} is neither a directory nor one of {', '.join(CHECKSUMS)}.")
    return directory
