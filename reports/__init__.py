"""Summaries, figures and the HTML report, drawn from finished results."""
