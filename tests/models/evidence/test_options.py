import pytest

import coldlink
from coldlink.models.evidence.model import Evidence
from coldlink.models.evidence.options import EVENT_LIMITS, LOG_LIMITS, MAX_LIMITS


def test_fit_stores_the_limits_that_it_trained_with(graph, model, log_predictor):
    thorough_model = coldlink.fit(graph, thorough=True, queries=500).model

    limits = [
        Evidence.from_state(m.state()).options.limits for m in (model, log_predictor.model, thorough_model)
    ]

    assert limits == [EVENT_LIMITS, LOG_LIMITS, MAX_LIMITS]
    assert thorough_model.count_parameters() > 2 * model.count_parameters()


@pytest.mark.parametrize(
    "limits", [{"set_size": 25}, {"shortlist": 32, "candidates": 336}, {"own_facts": -1}]
)
def test_from_state_rejects_limits_that_exceed_the_workspace(limits, model):
    state = model.state()
    state.meta["limits"] |= limits

    with pytest.raises(coldlink.ColdlinkError, match="reads more facts"):
        Evidence.from_state(state)


@pytest.mark.parametrize("settings", [{"thorough": "yes"}, {"text_encoder": ""}, {"unseen_weight": 0}])
def test_build_settings_names_an_invalid_setting(settings):
    with pytest.raises(coldlink.ColdlinkError, match=f"^{next(iter(settings))} must"):
        Evidence.build_settings(**settings)
