"""The learned parameters. They refer to no entity or relation, so they suit other graphs too."""

from typing import NamedTuple

from coldlink.models.evidence.hazard import HazardNetwork
from coldlink.models.evidence.kernels.mlp import MlpEnsemble


class Weights(NamedTuple):
    preranker: MlpEnsemble
    ranker: MlpEnsemble
    unseen_ranker: MlpEnsemble | None
    """None if too few entities with attributes emerged during training. The pretrained one is then used."""
    hazard: HazardNetwork | None
    """None if the training history was too short for any time window to end within it."""
    flattening: float = 0.0
    """From 0 to 1: see `scoring.flatten_logits`."""

    def count_parameters(self) -> int:
        networks = filter(None, (self.preranker, self.ranker, self.unseen_ranker, self.hazard))
        return sum(array.size for network in networks for array in network)
