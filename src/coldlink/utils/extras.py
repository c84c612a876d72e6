"""Optional dependencies."""

from importlib import import_module
from typing import Any

from coldlink.exceptions import ColdlinkError


def import_extra(module_name: str, extra: str, feature: str = "This") -> Any:
    """Import a module that the package extra `extra` installs.

    Args:
        module_name: The module, which may also be one that imports what `extra` installs.
        extra: The name of the extra.
        feature: What needs the module, as the subject of the error message.

    Raises:
        ColdlinkError: The module is not installed. The message names the extra.
    """
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        raise ColdlinkError(f"{feature} needs {error.name}: install coldlink[{extra}].") from error
