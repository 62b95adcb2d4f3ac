"""Apply a model: scaling, packed trees, traversal and link functions."""
