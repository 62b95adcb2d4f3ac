"""The steps that every fit shares, and the ways to apply a model to rows wherever they are."""
