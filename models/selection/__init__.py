"""From split rows to a finished model: the search, the choice of a winner, its diagnosis and its refit."""
