"""The contract suite: checks that every model must pass, the built-in ones and your own."""

from coldlink.testing.suite import Check, check_model, list_checks

__all__ = ["Check", "check_model", "list_checks"]
