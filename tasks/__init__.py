"""One Prefect task for each stage of a flow."""
