"""Only one module imports what Flower does not make public."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fedgauge.federation.runtime import flower_internals

ROOT = Path(__file__).parents[2]
INTERNALS = ROOT / "src/fedgauge/federation/runtime/flower_internals.py"
SOURCES = [path for name in ("src", "tools", "benchmarks") for path in (ROOT / name).rglob("*.py")]


def is_public(dotted_name):
    """Flower's rule: a name is public if it is reached from `flwr` through `__all__` alone."""
    parent = importlib.import_module("flwr")
    for part in dotted_name.split(".")[1:]:
        if not inspect.ismodule(parent) or part not in getattr(parent, "__all__", []):
            return False
        parent = getattr(parent, part)
    return True


def private_imports(source):
    """Map each non-public Flower name that the source imports to its `ast.alias`."""
    imported = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported |= {alias.name: alias for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported |= {f"{node.module}.{alias.name}": alias for alias in node.names}
    return {
        name: alias
        for name, alias in imported.items()
        # After a bare `import flwr`, any private module is within reach.
        if name == "flwr" or (name.startswith("flwr.") and not is_public(name))
    }


@pytest.mark.parametrize(
    ("source", "is_private"),
    [
        ("from flwr.app import Message", False),
        ("from flwr.serverapp.strategy import FedAvg", False),
        ("from flwr.app.message import make_message", True),
        ("from flwr.app import message", True),
        ("from flwr import common", True),
        ("import flwr", True),
        ("def lazy():\n    import flwr.proto.node_pb2", True),
    ],
)
def test_private_imports_are_recognised(source, is_private):
    assert bool(private_imports(source)) == is_private


def test_only_one_module_imports_private_names():
    importers = [path for path in SOURCES if private_imports(path.read_text(encoding="utf-8"))]
    assert importers == [INTERNALS]


def test_each_private_name_has_a_reason_and_a_use():
    source = INTERNALS.read_text(encoding="utf-8")
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    for path in SOURCES:
        used.update(re.findall(r"\bflower\.(\w+)", path.read_text(encoding="utf-8")))
    for name, alias in private_imports(source).items():
        assert "  # " in source.splitlines()[alias.lineno - 1], f"{name} has no reason"
        assert (alias.asname or alias.name) in used, f"{name} is not used"


def test_the_names_imported_on_use_are_those_that_mypy_sees():
    declared = private_imports(INTERNALS.read_text(encoding="utf-8"))
    for name, module in flower_internals._IMPORTED_ON_USE.items():
        assert f"{module}.{name}" in declared
        assert getattr(flower_internals, name) is getattr(importlib.import_module(module), name)


@pytest.mark.slow
def test_a_local_study_does_not_load_flowers_server():
    script = (
        "import sys, fedgauge.federation.runtime.local;"
        "print(sorted({'fastapi', 'flwr.superlink.main'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
