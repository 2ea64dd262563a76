"""How long a data set's rows are, and what a cap would cost."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched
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
    lengths: list[int] = []
    label_lengths: list[int] = []
    runs = []
    for inputs, labels in _columns(rows):
        sizes = np.array([len(own) for own in labels])
        # With a False after each row, no run of targets goes on into the next.
        is_target = np.insert(np.concatenate(labels) != IGNORE, sizes.cumsum(), False)
        edges = np.flatnonzero(np.diff(is_target, prepend=False)).reshape(-1, 2)
        starts = (sizes + 1).cumsum() - sizes - 1
        row = np.searchsorted(starts, edges[:, 0], side="right") - 1
        runs.append(np.column_stack([row + len(lengths), edges - starts[row, None]]))
        lengths += map(len, inputs)
        label_lengths += sizes.tolist()
    if not lengths:
        raise ValueError("There are no rows to measure. Check the split or filter that made them.")
    return LengthReport(
        np.array(lengths),
        np.array(label_lengths),
        np.concatenate(runs),
        lengths != label_lengths if encoder_decoder is None else encoder_decoder,
    )


def _columns(rows: Iterable[Mapping[str, Any]]) -> Iterator[tuple[Any, Any]]:
    """The ids and the labels of a thousand rows at a time."""
    if isinstance(rows, Dataset) and "input_ids" in rows.column_names:
        names = "input_ids", "labels" if "labels" in rows.column_names else "input_ids"
        for table in rows.with_format("arrow").iter(1000):
            yield table[names[0]].to_numpy(), table[names[1]].to_numpy()
        return
    for some in batched(enumerate(rows), 1000, strict=False):
        if missing := [number for number, row in some if "input_ids" not in row]:
            raise ValueError(
                f"Row {missing[0]} has no 'input_ids'. Pass the rows that `encode` made."
            )
        labels = [np.asarray(row.get("labels", row["input_ids"])) for _, row in some]
        yield [row["input_ids"] for _, row in some], labels
