"""Running a reader's function on generated cases, and choosing the hint that fits."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal

_SIZES, _CASES_PER_SIZE = range(1, 7), 25


@dataclass(frozen=True)
class Case:
    """A case is built from its answer outwards, so that no checker holds a solution."""

    arguments: dict[str, Any]
    expected: Any
    mistakes: Mapping[str, Any] = field(default_factory=dict)
    """For each hint, what the mistake that it describes would return."""


Exercise = Callable[[Random, int], Case]
"""Makes a case of about the given size. Its docstring is the hint when no mistake matches."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """The checker's result: a status, the smallest failing case, and a hint."""

    status: Literal["passed", "failed", "not attempted"]
    report: str
    hint: str | None = None

    def __repr__(self) -> str:
        return f"{self.report}\nHint: {self.hint}" if self.hint else self.report


def judge(function: Callable[..., Any], name: str, exercise: Exercise) -> Verdict:
    random = Random(0)
    cases = [exercise(random, size) for size in _SIZES for _ in range(_CASES_PER_SIZE)]
    cases.sort(key=lambda case: len(repr(case.arguments)))
    results = [_call(function, case) for case in cases]
    if all(result is None or isinstance(result, NotImplementedError) for result in results):
        report = f"○ {name} returns nothing yet. Write it, then run this cell again."
        return Verdict("not attempted", report)

    pairs = list(zip(cases, results, strict=True))
    failures = [(case, result) for case, result in pairs if not _same(result, case.expected)]
    if not failures:
        return Verdict("passed", f"✓ {name} is right on all {len(cases)} cases.")

    case, result = failures[0]
    # Two mistakes can agree on a small case. The one that explains the most cases is likelier.
    fitting = [hint for hint, wrong in case.mistakes.items() if _same(result, wrong)]
    hint = max(
        fitting,
        key=lambda hint: sum(_same(got, c.mistakes.get(hint, c.expected)) for c, got in pairs),
        default=" ".join((exercise.__doc__ or "").split()),
    )
    call = ", ".join(f"{key}={value!r}" for key, value in case.arguments.items())
    outcome = "raised  " if isinstance(result, Exception) else "returned"
    report = (
        f"✗ {name} fails {len(failures)} of {len(cases)} cases. The smallest:\n"
        f"  {name}({call})\n  expected {case.expected!r}\n  {outcome} {result!r:.500}"
    )
    return Verdict("failed", report, hint)


def _call(function: Callable[..., Any], case: Case) -> Any:
    try:
        return _as_lists(function(*copy.deepcopy(list(case.arguments.values()))))
    except Exception as error:  # Whatever the reader's code raises is a result to show.
        return error


def _as_lists(value: Any) -> Any:
    """Tensors, arrays and tuples are as good an answer as lists."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: _as_lists(item) for key, item in value.items()}
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _same(result: Any, expected: Any) -> bool:
    expected = _as_lists(expected)
    if isinstance(expected, float):
        return isinstance(result, int | float) and math.isclose(result, expected, abs_tol=1e-4)
    return bool(result == expected)


def words(random: Random, fewest: int, most: int) -> list[int]:
    """Ids from 10 up. Those below are kept for special tokens."""
    return [random.randint(10, 99) for _ in range(random.randint(fewest, most))]
