"""Checkers and hints for the chapters' exercises. The solutions are in the notebooks."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from course_utils.exercises.checker import Verdict, judge

__all__ = ["EXERCISES", "Verdict", "check"]

_CHAPTERS = (
    "start_here",
    "truncation",
    "sliding_windows",
    "long_documents",
    "pad_and_eos",
    "loss_masks",
    "padding_sides",
    "ppo_padding",
    "packing",
    "document_masks",
    "steps_and_epochs",
    "accumulation",
    "audit_your_run",
)
BY_CHAPTER = [
    {exercise.__name__: exercise for exercise in import_module(f"{__name__}.{chapter}").EXERCISES}
    for chapter in _CHAPTERS
]
EXERCISES = {name: exercise for chapter in BY_CHAPTER for name, exercise in chapter.items()}


def check(function: Callable[..., Any], name: str | None = None) -> Verdict:
    """Run your function on generated cases. It finds the exercise by the function's name."""
    name = name or getattr(function, "__name__", repr(function))
    if name not in EXERCISES:
        raise ValueError(
            f"There is no exercise called {name!r}. Keep the name that the chapter gave the "
            "function, or pass that name as the second argument."
        )
    return judge(function, name, EXERCISES[name])
