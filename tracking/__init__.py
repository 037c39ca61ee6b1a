"""The record: MLflow runs, the saved model, the report and the UI."""
