"""Processes, locks and temporary files, and the code that depends on private APIs of Prefect and MLflow."""
