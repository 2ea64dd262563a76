"""Telling a failure to reach a model from a bug."""


def is_loading_error(error: Exception) -> bool:
    # The Hub's HTTP errors share no base class with the others.
    return isinstance(error, OSError | ValueError) or "http" in type(error).__module__
