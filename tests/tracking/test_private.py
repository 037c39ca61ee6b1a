"""MLflow's private names stay in one module, and act.

The other uses are tested by what they are for, in review/: `other_schema` in test_store.py,
`provide_engines` by the odd folder of test_runs.py, `stored_experiments` and `rewrite_locations` in
test_folder.py, the checks before a search in test_writable.py, and `server_app` in test_ui.py.
"""

import ast
from pathlib import Path

import psutil
import sqlalchemy
from mlflow import MlflowClient

from search.report.record import record
from tracking import private
from tracking.bundle import write_bundle
from tracking.store import open_store

ROOT = Path(__file__).parents[2]
PUBLIC = {"mlflow", "mlflow.entities", "mlflow.exceptions", "mlflow.pyfunc"}
PUBLIC |= {"mlflow.models", "mlflow.types"}
INNER = ("mlflow.server", "mlflow.store", "mlflow.tracking", "mlflow.utils")


def private_names(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules = {alias.name for alias in node.names}
            yield from {name for name in modules - PUBLIC if name.startswith("mlflow.")}
        elif isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "mlflow":
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                if node.module not in PUBLIC or name.startswith(INNER) or "._" in name:
                    yield name
        elif isinstance(node, ast.Attribute):
            hidden = node.attr.startswith("_") and not node.attr.endswith("__")
            if hidden or ast.unparse(node).startswith(INNER):
                yield ast.unparse(node)


def test_one_module_alone_uses_private_names():
    files = (ROOT / "tracking").rglob("*.py")
    assert [file.name for file in files if any(private_names(file))] == ["private.py"]


def test_that_module_does_not_travel_with_a_model(tmp_path):
    names = {file.name for file in (write_bundle(tmp_path) / "tracking").iterdir()}
    assert "pyfunc.py" in names and "private.py" not in names


def test_a_larger_grid_takes_no_more_statements(tmp_path, invent):
    store = open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi")

    def statements(sigma):
        findings, seen = invent(grid={"sigma": sigma, "beta": [1.0, 2.0]}), []

        def note(connection, cursor, statement, *_):
            seen.append(statement)

        sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", note)
        try:
            record(store, findings)
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", note)
        return sum(statement.startswith("INSERT") for statement in seen)

    statements([1.0])  # the first search adds the experiment's tags
    assert statements([1.0, 2.0]) == statements([1.0, 2.0, 3.0, 4.0, 5.0]) > 0
    assert len(MlflowClient(store.uri).search_runs([store.experiment_id])) == 3 + 2 + 4 + 10


def test_disconnecting_closes_the_file_for_the_runs_and_the_registry(tmp_path):
    def held():
        return [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]

    uri = open_store(f"sqlite:///{tmp_path}/mlflow.db", "m2pi").uri
    MlflowClient(uri, uri).search_registered_models()
    assert held()
    private.disconnect(uri)
    assert not held()
