"""Loss functions of the linear predictor, one per file."""
