"""Running the checks on a model, together or as separate tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from coldlink.exceptions import ColdlinkError
from coldlink.models import registry
from coldlink.models.base import ModelSpecifier
from coldlink.testing.case import ModelCase
from coldlink.testing.checks import CHECK_FUNCTIONS

_DEFAULT_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """One check of one model. Its `repr` names both, and serves as a test id."""

    function: Callable[[ModelCase], None]
    case: ModelCase

    def __repr__(self) -> str:
        return f"{registry.get_model_name(self.case.model_class)}-{self.function.__name__}"

    def run(self) -> None:
        """Run the check.

        Raises:
            AssertionError: The model fails the check, or raises an exception, which is then the cause.
        """
        try:
            self.function(self.case)
        except Exception as error:
            raise AssertionError(f"{self} failed. Expected: {self.function.__doc__}") from error


def list_checks(
    model: ModelSpecifier, settings: Mapping[str, Any] | None = None, *, tolerance: float = _DEFAULT_TOLERANCE
) -> list[Check]:
    """Return the checks of a model without running them, for example for `pytest.mark.parametrize`.

    The checks fit the model three times in all, on 2,000 synthetic facts.

    Args:
        model: A `Model` subclass, a registered name, or "file.py:Class".
        settings: Overrides of the default settings, for example to shorten the fit.
        tolerance: The absolute difference up to which two scores count as equal. With 0, they must be equal.

    Returns:
        A `Check` for each requirement.

    Raises:
        ColdlinkError: `model` or a setting is unknown, or `tolerance` is negative.
    """
    if not tolerance >= 0:
        raise ColdlinkError(f"tolerance must be at least 0, not {tolerance}.")
    case = ModelCase(registry.resolve_model_class(model), dict(settings or {}), tolerance)
    case.model_class.build_settings(**case.settings)
    return [Check(function, case) for function in CHECK_FUNCTIONS]


def check_model(
    model: ModelSpecifier, settings: Mapping[str, Any] | None = None, *, tolerance: float = _DEFAULT_TOLERANCE
) -> None:
    """Run the checks of `list_checks`, which has the same arguments, up to the first that fails.

    Raises:
        AssertionError: A check fails. The message states its requirement.
        ColdlinkError: An argument is invalid.
    """
    for check in list_checks(model, settings, tolerance=tolerance):
        check.run()
