"""The finished model: its stored form, and its predictions with their intervals, flags and explanations."""
