"""The algorithms. Each `Learner` supplies the steps of a fit, and reaches Dask only through a `Runner`."""
