import os

# Set before Ray or MLflow is imported here or in a child process, so that no test calls out.
os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side, and idle threads spin
os.environ.pop("MLFLOW_TRACKING_URI", None)

pytest_plugins = ["tests.invented"]
