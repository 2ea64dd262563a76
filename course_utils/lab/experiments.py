"""Running one arm of an experiment once for each seed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm.auto import trange

from course_utils.lab.hardware import free


@dataclass(frozen=True, repr=False)
class Arm:
    """The results of one version of an experiment, for each seed."""

    runs: list[Mapping[str, Any]]

    def __getitem__(self, measure: str) -> np.ndarray:
        """One measure from every run, with the seeds along the first axis."""
        return np.array([run[measure] for run in self.runs])

    @property
    def first(self) -> Mapping[str, Any]:
        """The first seed's results as they were returned, for text and other samples."""
        return self.runs[0]

    def __repr__(self) -> str:
        return f"Arm with {list(self.first)} for {len(self.runs)} seed(s)"


def progress(steps: int) -> Iterable[int]:
    """`range(steps)`, with a bar."""
    return trange(steps, desc="Training", leave=False)


def repeat(
    experiment: Callable[..., Mapping[str, Any]],
    seeds: Iterable[int],
    *arguments: Any,
    **options: Any,
) -> Arm:
    """Call `experiment(seed, *arguments, **options)` for each seed, freeing its model each time."""
    runs = []
    for seed in seeds:
        runs.append(experiment(seed, *arguments, **options))
        free()
    return Arm(runs)
