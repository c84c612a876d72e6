"""Predict the links of newly emerged entities in a temporal knowledge graph."""

# Each public name loads on first use, so that `coldlink --help` imports nothing heavy.
lazy from coldlink import api, io  # noqa: F401 (not in __all__, where io would shadow the stdlib module)
lazy from coldlink.api.entry_points import fit, load, newcomers, read
lazy from coldlink.api.predictor import Predictor
lazy from coldlink.backtesting.runner import backtest
lazy from coldlink.benchmarking.external import evaluate, write_queries
lazy from coldlink.benchmarking.runner import benchmark, split
lazy from coldlink.benchmarking.tuning import tune
lazy from coldlink.datasets.download import download
lazy from coldlink.exceptions import ColdlinkError
lazy from coldlink.graph import Graph
lazy from coldlink.models.base import Model
lazy from coldlink.recording.results import results

__all__ = [
    "ColdlinkError",
    "Graph",
    "Model",
    "Predictor",
    "backtest",
    "benchmark",
    "download",
    "evaluate",
    "fit",
    "load",
    "newcomers",
    "read",
    "results",
    "split",
    "tune",
    "write_queries",
]
