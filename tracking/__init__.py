"""The record: runs, their files and the saved model in MLflow, and its UI."""

import os

# MLflow reports usage and fetches a catalogue of models unless it is told not to before its import.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
