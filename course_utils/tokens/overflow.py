"""What `encode` does with an example that is too long, and its account of what that cost."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from course_utils.core.rows import Row
from course_utils.examples.shapes import Example, ExampleError
from course_utils.tokens.shortening import Shortener

Overflow = Literal["error", "drop", "truncate", "window"]


class Ledger:
    """For each example: its length, whether it was dropped, and the tokens that it lost."""

    COLUMNS = ("length", "dropped", "tokens_lost", "targets_lost")

    def __init__(self, columns: Mapping[str, Any]):
        firsts = np.asarray(columns["example"]) >= 0
        self.example, self.length, _, self.tokens_lost, self.targets_lost = (
            np.asarray(columns[name])[firsts] for name in ("example", *self.COLUMNS)
        )


class Fitter:
    def __init__(self, shortener: Shortener, overflow: Overflow):
        if overflow == "window" and shortener.format.encoder_decoder:
            raise ValueError(
                "An encoder-decoder's answer belongs to its whole input, so windows would teach it "
                "to answer from parts that lack the facts. Use `overflow='truncate'` or `'drop'`."
            )
        self.shortener = shortener
        self.max_length = shortener.max_length
        self.overflow = overflow

    def __call__(
        self, example: Example, number: int, rows: list[Row]
    ) -> tuple[list[Row], tuple[int, ...]]:
        """The rows that fit, and the example's entries in the ledger."""
        length = rows[0].length if len(rows) == 1 else max(row.length for row in rows)
        if length <= self.max_length:
            return rows, (length, 0, 0, 0)
        try:
            if self.overflow == "window":
                windows, unseen = self.shortener.window(example, rows)
                return windows, (length, 0, unseen, 0)
            kept = self.shortener.truncate(example, rows) if self.overflow == "truncate" else []
        except ExampleError as error:
            raise ValueError(f"Row {number}: {error}") from None
        targets = sum(map(self.shortener.targets, rows)) - sum(map(self.shortener.targets, kept))
        return kept, (length, int(not kept), self._tokens(rows) - self._tokens(kept), targets)

    def _tokens(self, rows: list[Row]) -> int:
        separate_labels = self.shortener.format.encoder_decoder
        return sum(len(row.input_ids) + separate_labels * len(row.labels) for row in rows)

    def settle(self, ledger: Ledger) -> str | None:
        """Describe any loss, or raise if none is allowed."""
        too_long = ledger.length > self.max_length
        if not too_long.any() or (self.overflow == "window" and not ledger.tokens_lost.any()):
            return None
        how_many = (
            f"{too_long.sum()} of {len(too_long)} examples are longer than "
            f"max_length={self.max_length}"
        )
        if self.overflow == "error":
            first, longest = too_long.argmax(), ledger.length.argmax()
            raise ValueError(
                f"{how_many}. The first is row {ledger.example[first]}, with "
                f"{ledger.length[first]} tokens; the longest has {ledger.length[longest]}. Raise "
                "`max_length`, or set `overflow` to 'truncate', 'window' or 'drop'."
            )
        fate = {"drop": "dropped", "truncate": "cut", "window": "windowed"}[self.overflow]
        return (
            f"{how_many} and were {fate}, losing {ledger.tokens_lost.sum()} tokens, "
            f"{ledger.targets_lost.sum()} of them targets."
        )
