"""Means over held-out examples, each with its sample size and a 95% interval."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 4000


@dataclass(frozen=True, repr=False)
class Estimate:
    """A mean over `examples` examples, with a 95% interval from `low` to `high`."""

    value: float
    low: float
    high: float
    examples: int
    is_rate: bool = False

    def __repr__(self) -> str:
        largest = max(abs(self.low), abs(self.high))
        style = (
            ".0%"
            if self.is_rate
            else ".1e"
            if 0 < largest < 0.005
            else ".3f"
            if largest < 10
            else ".1f"
        )
        return (
            f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}}, n={self.examples})"
        )


def estimate(values: Any) -> Estimate:
    """The mean of one value an example, or of an array shaped (seeds, examples).

    True and False give a rate with Wilson's interval, which has a width even at 0% and 100%.
    Numbers get a bootstrap interval that resamples the examples and the seeds. With one seed,
    an interval says nothing of how another training run would differ.
    """
    runs = np.atleast_2d(np.asarray(values))
    if runs.ndim != 2 or not runs.size or not np.isfinite(runs).all():
        raise ValueError("An estimate needs a finite value for each of one or more examples.")
    seeds, count = runs.shape
    mean = float(runs.mean())
    if runs.dtype == bool:
        # Seeds answer the same prompts, so they do not add to the number of examples.
        centre = (mean + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
        spread = _Z * (mean * (1 - mean) / count + (_Z / (2 * count)) ** 2) ** 0.5
        spread /= 1 + _Z**2 / count
        return Estimate(mean, max(0.0, centre - spread), min(1.0, centre + spread), count, True)
    generator = np.random.default_rng(0)
    means = [
        runs[generator.integers(seeds, size=seeds)][:, generator.integers(count, size=count)].mean()
        for _ in range(_RESAMPLES)
    ]
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(mean, float(low), float(high), count)


def difference(values: Any, baseline: Any) -> Estimate:
    """The mean of `values - baseline` on the same examples, which cancels how hard each is."""
    first, second = (np.atleast_2d(np.asarray(side, dtype=float)) for side in (values, baseline))
    if first.shape[1] != second.shape[1]:
        raise ValueError(
            f"Both sides need the same examples, not {first.shape[1]} and {second.shape[1]}."
        )
    return estimate(first - second)
