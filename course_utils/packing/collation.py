"""From packed rows to a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from datasets import Dataset
from torch import Tensor

from course_utils.core.batches import pad
from course_utils.core.rows import IGNORE
from course_utils.packing.documents import document_ids, document_labels, document_positions

COLUMNS = ("input_ids", "labels", "seq_lengths")


def collate_packs(rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    """`input_ids`, `labels`, `position_ids` and `document_ids`, each (rows, longest)."""
    for number, row in enumerate(rows):
        _require_sound(row, f"Row {number} of a batch")
    documents = document_ids([row["seq_lengths"] for row in rows])
    labels, _ = pad([row.get("labels", row["input_ids"]) for row in rows], IGNORE)
    return {
        "input_ids": pad([row["input_ids"] for row in rows], 0)[0],
        "labels": document_labels(labels, documents),
        "position_ids": document_positions(documents),
        "document_ids": documents,
    }


def longest_document(dataset: Any, name: str) -> int:
    """Check every row before training starts. A stream's rows are checked as they come."""
    longest = 0
    if isinstance(dataset, Dataset) and {"input_ids", "seq_lengths"} <= {*dataset.column_names}:
        for block, table in enumerate(dataset.with_format("arrow").iter(10_000)):
            lists = table["seq_lengths"]
            lengths, owners = pc.list_flatten(lists).to_numpy(), pc.list_parent_indices(lists)
            totals = np.bincount(owners.to_numpy(), lengths, len(table))
            wrong = (totals == 0) | np.isin(range(len(table)), owners.to_numpy()[lengths < 1])
            for column in {"input_ids", "labels"} & {*table.column_names}:
                wrong |= pc.list_value_length(table[column]).to_numpy() != totals
            for number in (block * 10_000 + np.flatnonzero(wrong)[:1]).tolist():
                _require_sound(dataset[number], f"Row {number} of `{name}`")
            longest = max(longest, int(lengths.max()))
    elif hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__"):
        for number in range(len(dataset)):
            _require_sound(dataset[number], f"Row {number} of `{name}`")
            longest = max(longest, *map(int, dataset[number]["seq_lengths"]))
    return longest


def _require_sound(row: Mapping[str, Any], which: str) -> None:
    if "seq_lengths" not in row or "input_ids" not in row:
        raise ValueError(
            f"{which} has {list(row)}, and packed rows have 'input_ids' and 'seq_lengths'. Pass "
            "`pack(encode(...), max_length)`."
        )
    lengths, tokens = row["seq_lengths"], len(row["input_ids"])
    if min(lengths, default=0) < 1 or sum(lengths) != tokens:
        raise ValueError(
            f"{which} has {tokens} tokens, but its 'seq_lengths' are {list(lengths)!r:.60}. Each "
            "must be 1 or more, and they must add up. Do not cut or pad rows after packing."
        )
    if len(row.get("labels", row["input_ids"])) != tokens:
        raise ValueError(f"{which} has {tokens} 'input_ids' and {len(row['labels'])} 'labels'.")
