"""Kedro's and MLflow's private names are used in one module only."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import fedgauge

PACKAGE = Path(fedgauge.__file__).parent
INTERNALS = PACKAGE / "project/internals.py"
LIBRARY = re.compile(r"(kedro\w*|mlflow)\b")
# A private part, or one of the MLflow packages that its API reference leaves out
PRIVATE = re.compile(r"\._[a-z]|^mlflow\.(utils|store|protos|server)\b", re.IGNORECASE)
# Kedro's guide to custom datasets says to implement these.
EXTENSION_POINTS = {"_describe", "_exists"}


def tree_of(file):
    return ast.parse(file.read_text("utf-8"))


def private_names_reached(tree):
    """Private names that the code imports from the libraries, or reaches through an import."""
    imported, reached = {}, set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            reached |= {alias.name for alias in node.names}
            imported |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    reached |= set(imported.values())
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, _, rest = ast.unparse(node).partition(".")
            reached.add(f"{imported.get(first, '')}.{rest}")
    return {name for name in reached if LIBRARY.match(name) and PRIVATE.search(name)}


def private_members(tree):
    names = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    names |= {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    return {name for name in names if re.match("_[a-z]", name)}


@pytest.fixture(scope="module")
def members_of_kedro():
    """The private members of the classes that we extend, or that Kedro passes to our hooks."""
    from kedro.framework.session import KedroSession
    from kedro.io import DataCatalog
    from kedro.pipeline import Node, Pipeline

    classes = {KedroSession, DataCatalog, Node, Pipeline}
    for name in ("fedgauge.datasets", "fedgauge.project.config"):
        for _, ours in inspect.getmembers(importlib.import_module(name), inspect.isclass):
            classes |= {base for base in ours.__mro__ if LIBRARY.match(base.__module__)}
    members = [private_members(ast.parse(inspect.getsource(kind))) for kind in classes]
    return set().union(*members) - EXTENSION_POINTS


def test_only_one_module_imports_private_names():
    found = {file for file in PACKAGE.rglob("*.py") if private_names_reached(tree_of(file))}
    assert found == {INTERNALS}


def test_only_one_module_touches_private_members(members_of_kedro):
    assert {"_get_parameters", "_get_runtime_value", "_save_args"} <= members_of_kedro
    found = {}
    for folder in ("datasets", "project", "pipelines", "cli"):
        for file in (PACKAGE / folder).rglob("*.py"):
            touched = private_members(tree_of(file)) & members_of_kedro
            if touched:
                found[file] = touched
    assert found == {INTERNALS: {"_filepath"}}
