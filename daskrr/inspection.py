"""Where a model's predictions, and its error, come from."""

from daskrr.explain.contributions import contributions
from daskrr.explain.decomposition import BiasVariance, bias_variance

__all__ = ["BiasVariance", "bias_variance", "contributions"]
