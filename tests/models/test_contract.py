"""Every registered model passes the contract suite of `coldlink.testing`."""

import pytest

from coldlink.models import registry
from coldlink.testing import list_checks

COLLABORATIVE_SETTINGS = {"half_life": 7, "exclude_seen": False, "trend_weight": 0.5}
# For each model: settings for a short fit, and the absolute tolerance of its scores.
MODELS = {
    "evidence": ({"queries": 1_500}, 0.0),
    "filt": ({"size": 16, "episodes": 20, "pretraining_epochs": 3}, 1e-4),
    **{
        name + variant: ({"size": 16, "epochs": 3}, 1e-4)
        for name in ("complex", "bique", "tntcomplex", "telm", "tero")
        for variant in ("", "-fair")
    },
    "mean": ({"size": 16, "epochs": 2}, 1e-4),
    "lan": ({"size": 16, "epochs": 2}, 1e-4),
    "gen": ({"size": 16, "episodes": 10, "pretraining_steps": 10, "transductive": True}, 1e-4),
    "popularity": ({}, 1e-4),
    "recurrency": ({}, 1e-4),
    "trending": ({"half_life": 7}, 1e-4),
    "edgebank": ({}, 1e-4),
    "item-knn": (COLLABORATIVE_SETTINGS | {"neighbours": 20, "shrinkage": 10}, 1e-4),
    "als": (COLLABORATIVE_SETTINGS | {"factors": 8, "regularization": 10, "confidence": 4}, 1e-4),
}


def test_contract_covers_every_registered_model():
    assert MODELS.keys() == registry.MODELS.keys()


@pytest.mark.parametrize(
    "check",
    [
        check
        for name, (settings, tolerance) in MODELS.items()
        for check in list_checks(name, settings, tolerance=tolerance)
    ],
    ids=repr,
)
def test_model_passes_check(check):
    check.run()
