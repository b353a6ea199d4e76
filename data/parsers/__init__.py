"""Parsers from raw cells to values, and the inference of a parser for each column."""
