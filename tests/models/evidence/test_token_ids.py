from dataclasses import replace

import polars as pl
from polars.testing import assert_frame_equal

import coldlink
from coldlink.api import open_source
from coldlink.models.evidence import name_tokens
from coldlink.models.evidence.model import Evidence
from coldlink.models.evidence.token_ids import TRUNCATED_NAME_TOKENS


def test_state_counted_from_truncated_names_keeps_statistics_of_each_token(tables, hub, monkeypatch):
    # The long name sorts first, so its last tokens shift the ids of all others.
    long_name = " ".join(f"A{i}" for i in range(TRUNCATED_NAME_TOKENS + 5))
    facts = pl.concat([tables.facts, tables.facts[:1].with_columns(subject=pl.lit(long_name))])
    current = open_source(facts, tables.concepts)
    tokenize_name = name_tokens.tokenize_name
    with monkeypatch.context() as patch:
        patch.setattr(
            name_tokens, "tokenize_name", lambda *arguments: tokenize_name(*arguments)[:TRUNCATED_NAME_TOKENS]
        )
        state = open_source(facts, tables.concepts).model.state()
    del state.meta["all_tokens"]
    loaded = Evidence.from_state(state)

    def predict_hub(model):
        return coldlink.Predictor(current.graph, model).predict(subject=hub, top=100)

    expected = predict_hub(current.model)
    assert_frame_equal(predict_hub(loaded), expected, check_exact=True)
    assert_frame_equal(predict_hub(Evidence.from_state(loaded.state())), expected, check_exact=True)
    assert not predict_hub(replace(loaded, has_all_tokens=True)).equals(expected)
