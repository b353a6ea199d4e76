"""Polynomial models: their basis, their specification, and the grid of degrees and penalties."""
