"""Structural rules of the package: import direction, import cycles and module-level state."""

import ast
import graphlib
import importlib
import subprocess
import sys
from collections.abc import MutableMapping, MutableSequence, MutableSet
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import pytest

PACKAGE = Path(__file__).parents[1] / "src" / "coldlink"
# From the lowest layer up. `exceptions` and `utils` use each other's modules, and so share a layer.
LAYERS = [
    {"exceptions", "utils"},
    {"graph"},
    {"io"},
    {"datasets"},
    {"task"},
    {"sampling"},
    {"models"},
    {"api"},
    {"testing"},
    {"recording"},
    {"backtesting"},
    {"benchmarking"},
    {"server"},
    {"cli"},
    {"__main__"},
]
HEAVY_MODULES = {"matplotlib", "numba", "numpy", "pandas", "polars", "pooch", "pyarrow", "scipy", "torch"}
MODULE_PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}
# The logger's capture buffer and the digest that keys the JIT cache.
ALLOWED_STATE = {"_captured_warnings", "compute_source_digest"}


def list_imported_modules(module_name):
    """Return the package's modules that a module imports: eagerly, lazily or inside a function."""
    imported = set()
    for node in ast.walk(ast.parse(MODULE_PATHS[module_name].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module_name} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                imported.add(submodule if submodule in MODULE_PATHS else node.module)
    return imported & MODULE_PATHS.keys()


def get_layer_index(module_name):
    if module_name == "coldlink":
        return len(LAYERS)
    (index,) = (index for index, layer in enumerate(LAYERS) if module_name.split(".")[1] in layer)
    return index


def is_mutable_state(value):
    if isinstance(value, np.ndarray):
        return value.flags.writeable
    is_container = isinstance(value, MutableMapping | MutableSequence | MutableSet | ContextVar)
    is_own_cache = hasattr(type(value), "cache_clear") and value.__module__.startswith("coldlink")
    return is_container or is_own_cache


def test_modules_import_only_their_own_layer_and_lower_ones():
    upward_imports = [
        (module_name, imported)
        for module_name in MODULE_PATHS
        for imported in list_imported_modules(module_name)
        if get_layer_index(imported) > get_layer_index(module_name)
    ]

    assert upward_imports == []


def test_module_imports_have_no_cycle():
    dependencies = {module_name: list_imported_modules(module_name) for module_name in MODULE_PATHS}

    import_order = list(graphlib.TopologicalSorter(dependencies).static_order())

    assert import_order.index("coldlink.graph.graph") < import_order.index("coldlink.api.predictor")


def test_modules_hold_no_mutable_state():
    mutable_globals = [
        f"{module_name}.{name}"
        for module_name in MODULE_PATHS.keys() - {"coldlink.__main__"}
        for name, value in list(vars(importlib.import_module(module_name)).items())
        if not name.startswith("__") and name not in ALLOWED_STATE and is_mutable_state(value)
    ]

    assert sorted(mutable_globals) == []


@pytest.mark.parametrize("arguments", [["--help"], ["predict", "--help"]])
def test_help_imports_no_heavy_module(arguments):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    program += "from coldlink.cli.main import main; main()"

    process = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True
    )

    assert "Usage" in process.stdout
    assert HEAVY_MODULES & set(process.stderr.split()) == set()
