"""MLflow runs and the model registry, and the Prefect flow runs that they link to."""
