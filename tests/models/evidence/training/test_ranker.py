import numpy as np
from threadpoolctl import threadpool_limits

import coldlink
from coldlink.models.evidence.serialization import serialize_weights


def test_weights_do_not_depend_on_the_thread_count(graph, monkeypatch):
    def fit_weights(thread_count):
        monkeypatch.setenv("COLDLINK_THREADS", str(thread_count))
        with threadpool_limits(thread_count, user_api="blas"):
            return serialize_weights(coldlink.fit(graph, "evidence", queries=500).model.weights)

    np.testing.assert_equal(fit_weights(2), fit_weights(1))
