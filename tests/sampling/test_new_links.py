import numpy as np
import polars as pl
import pytest

from coldlink.datasets.synthetic_logs import generate_log
from coldlink.graph.relations import is_inverse
from coldlink.sampling.new_links import sample_new_link_queries
from coldlink.sampling.queries import split_into_periods


@pytest.mark.parametrize("has_time_of_day", [False, True])
def test_sample_new_link_queries_answers_with_the_next_new_partners(has_time_of_day):
    log = generate_log(1_500, seed=1, has_time_of_day=has_time_of_day, repeat_share=0.3)
    (period,) = split_into_periods(log, (0.4, 0.8))
    first_times = (
        pl.DataFrame(vars(log.facts.get_visible())).group_by("subject", "object").agg(pl.col("time").min())
    )

    group = sample_new_link_queries(log, period, 100, np.random.default_rng(0))

    links = group.links
    assert len(links) == 100
    assert set(is_inverse(links.relation)) == {False, True}
    assert period.step_times[0] <= links.time.min() <= links.time.max() <= period.facts.time[-1]
    for entity, relation, time, answers in zip(
        links.entity, links.relation, links.time, group.new_answers, strict=True
    ):
        source, target = ("object", "subject") if is_inverse(relation) else ("subject", "object")
        later = first_times.filter(pl.col(source) == entity, pl.col("time") >= time).sort("time")
        times_by_partner = dict(later.select(target, "time").rows())
        assert [times_by_partner[answer] for answer in answers[answers >= 0]] == later["time"][:20].to_list()
