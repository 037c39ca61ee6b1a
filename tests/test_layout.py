"""Imports go one way, and each library keeps to its package."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ("m2pi", "tracking", "search")
HOMES = {"ray": "search/engine/", "mlflow": "tracking/", "unittest": "no package"}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_what_lies_below_it(package):
    above = PACKAGES[PACKAGES.index(package) + 1 :]
    for path in (ROOT / package).rglob("*.py"):
        name = path.relative_to(ROOT).as_posix()
        for node in ast.walk(ast.parse(path.read_bytes())):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) else []
            for top in (module.partition(".")[0] for module in modules):
                assert top not in above and name.startswith(HOMES.get(top, "")), (name, top)
