"""Checks on arguments, with one wording for their errors."""

from numbers import Integral
from typing import Any


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` must be a whole number of {least} or more, not {value!r}.")


def require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {choices}, not {value!r}.")


def as_list(ids: Any) -> list[int]:
    """One id or several, as Python's, NumPy's or torch's integers."""
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return [ids] if isinstance(ids, int) else [int(id_) for id_ in ids]
