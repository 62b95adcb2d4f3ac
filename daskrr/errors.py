"""The errors that daskrr raises on purpose. Any other is a fault of ours, and the command shows its traceback."""


class InputError(ValueError):
    """A table, a file or a parameter can't be used. The message names it, and the way out."""


class InputTypeError(InputError, TypeError):
    """Likewise, for one of the wrong type."""


class ClusterError(RuntimeError):
    """A cluster can't be reached, does not suit the job, or lost it."""
