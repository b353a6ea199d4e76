"""Solvers for penalised linear models. They see only a `Loss` and `DesignMatrix` batches, and return a status."""
