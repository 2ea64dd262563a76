"""How long a data set's rows are, and what a cap would cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from datasets import Dataset

from course_utils.core.arguments import require_choice, require_count
from course_utils.core.rows import IGNORE


class CapCost(NamedTuple):
    """What cutting every row at one length would lose."""

    rows_cut: int
    tokens_lost: int
    targets_lost: int
    rows_without_target: int


@dataclass(frozen=True)
class LengthReport:
    """The lengths of some rows, and through `at`, the cost of any cap on them."""

    lengths: np.ndarray = field(repr=False)
    """Of each row's `input_ids`."""
    label_lengths: np.ndarray = field(repr=False)
    runs: np.ndarray = field(repr=False)
    """A (row, start, end) for each unbroken run of targets."""
    encoder_decoder: bool

    @property
    def percentiles(self) -> dict[int, int]:
        """For each percentage, the smallest cap that leaves so many rows whole."""
        shares = (50, 90, 95, 99, 100)
        longest = np.maximum(self.lengths, self.label_lengths)
        caps = np.percentile(longest, shares, method="inverted_cdf")
        return dict(zip(shares, map(int, caps), strict=True))

    @property
    def targets(self) -> int:
        return self._targets_within(0, self.label_lengths).sum().item()

    def at(self, cap: int, keep: Literal["head", "tail"] = "head") -> CapCost:
        """What a plain slice to `cap` tokens loses, as with `truncation=True` or `SFTTrainer`."""
        require_count("cap", cap)
        require_choice("keep", keep, ("head", "tail"))
        over, labels_over = (np.maximum(n - cap, 0) for n in (self.lengths, self.label_lengths))
        start = labels_over * (keep == "tail")
        kept = self._targets_within(start, start + cap)
        return CapCost(
            rows_cut=int(np.count_nonzero(over + labels_over)),
            tokens_lost=int(over.sum() + self.encoder_decoder * labels_over.sum()),
            targets_lost=self.targets - int(kept.sum()),
            rows_without_target=int((kept == 0).sum()),
        )

    def _targets_within(self, start: Any, end: np.ndarray) -> np.ndarray:
        rows, starts, ends = self.runs.T
        # Nothing predicts the first token of a decoder's row.
        first = np.broadcast_to(start + (not self.encoder_decoder), end.shape)
        counts = np.maximum(np.minimum(ends, end[rows]) - np.maximum(starts, first[rows]), 0)
        return np.bincount(rows, counts, len(self.lengths)).astype(int)


def length_report(
    rows: Iterable[Mapping[str, Any]], *, encoder_decoder: bool | None = None
) -> LengthReport:
    """Measure uncut rows of `input_ids` and `labels`. Without labels, every token is a target.

    By default, rows are an encoder-decoder's if any has labels of another length than its ids.
    """
    if isinstance(rows, Dataset):
        rows = rows.with_format("numpy")
    lengths, label_lengths, runs = [], [], []
    for number, row in enumerate(rows):
        if "input_ids" not in row:
            raise ValueError(f"Row {number} has no 'input_ids'. Pass the rows that `encode` made.")
        is_target = np.asarray(row.get("labels", row["input_ids"])) != IGNORE
        edges = np.flatnonzero(np.diff(is_target, prepend=False, append=False)).tolist()
        runs += [(number, start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
        lengths.append(len(row["input_ids"]))
        label_lengths.append(len(is_target))
    if not lengths:
        raise ValueError("There are no rows to measure. Check the split or filter that made them.")
    return LengthReport(
        np.array(lengths),
        np.array(label_lengths),
        np.array(runs, dtype=int).reshape(-1, 3),
        lengths != label_lengths if encoder_decoder is None else encoder_decoder,
    )
