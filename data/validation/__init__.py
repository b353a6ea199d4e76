"""Checks of parsed rows: the schema, target leakage, and columns and rows that must be excluded."""
