"""Evaluation of a finished model: test scores, error analysis, partial dependence, drift and promotion."""
