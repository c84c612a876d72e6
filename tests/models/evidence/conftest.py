import numpy as np
import pytest

import coldlink
from coldlink.datasets import synthetic
from coldlink.datasets.synthetic_logs import generate_log
from coldlink.models.evidence.kernels.mlp import Prerankers
from coldlink.models.evidence.kernels.traversal import Sampling, Traverser
from coldlink.models.evidence.options import MAX_LIMITS, TraversalOptions
from coldlink.models.evidence.query_blocks import build_query_block
from coldlink.models.evidence.serialization import load_pretrained_weights


@pytest.fixture(scope="session")
def tables():
    return synthetic.generate_tables(3_000)


@pytest.fixture(scope="session")
def hub(tables):
    """The label of the most frequent subject."""
    return tables.facts["subject"].mode().min()


@pytest.fixture(scope="session")
def graph(tables):
    return coldlink.read(tables.facts, tables.concepts)


@pytest.fixture(scope="session")
def predictor(graph):
    return coldlink.fit(graph)


@pytest.fixture(scope="session")
def model(predictor):
    return predictor.model


@pytest.fixture(scope="session")
def log():
    """A synthetic log with four groups, which only the items' concepts reveal. No pair repeats."""
    return generate_log(
        6_000,
        seed=0,
        user_count=500,
        item_count=500,
        group_count=4,
        day_count=200,
        group_preference=100,
        popularity_spread=1.0,
        item_lifetime=40,
        user_lifetime=10,
        session_size=4,
        has_time_of_day=True,
        repeat_share=0,
        sequel_share=0.3,
        user_concept_accuracy=0.0,
        item_concept_accuracy=1.0,
    )


@pytest.fixture(scope="session")
def log_cutoff(log):
    return float(log.facts.get_visible().time[len(log.facts) * 4 // 5])


@pytest.fixture(scope="session")
def log_predictor(log, log_cutoff):
    """It is fitted on the facts before `log_cutoff`, and holds only those."""
    return coldlink.fit(log.slice_before(log_cutoff).compact(), queries=8_000)


@pytest.fixture(scope="session")
def run_traversal():
    """A function that returns a copy of a `TraversalResult`, with zeros in the unused feature rows."""
    traverser = Traverser()

    def run_traversal(
        view, statistics, queries, preranker=None, targets=-1, sample_stride=0, limits=MAX_LIMITS
    ):
        context = traverser.build_context(view, statistics, TraversalOptions(True, limits), len(queries))
        preranker = preranker or load_pretrained_weights().preranker
        block = build_query_block(view, statistics, queries)
        prerankers, sampling = Prerankers(preranker, preranker), Sampling(sample_stride)
        with traverser.traverse(context, prerankers, block, targets, sampling=sampling) as (result, _):
            result = result._make(array.copy() for array in result)
        row_counts = np.maximum(result.shortlist_sizes, result.target_rows + 1)
        result.features[np.arange(result.features.shape[1]) >= row_counts[:, None]] = 0
        return result

    return run_traversal
