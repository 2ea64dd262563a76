"""Document ids, and the positions, labels and masks that follow from them.

Ids are (rows, length). They count each row's documents from 1, and 0 is padding.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from course_utils.core.arguments import as_list, require_count
from course_utils.core.rows import IGNORE


def document_ids(seq_lengths: Sequence[Sequence[int]]) -> Tensor:
    """`document_ids([[2, 3], [4]])` gives `[[1, 1, 2, 2, 2], [1, 1, 1, 1, 0]]`."""
    rows = [np.asarray(lengths, dtype=np.int64) for lengths in seq_lengths]
    width = max((int(row.sum()) for row in rows), default=0)
    ids = np.zeros((len(rows), width), dtype=np.int64)
    for number, row in enumerate(rows):
        if row.ndim != 1 or (row < 1).any():
            raise ValueError(
                f"Row {number} of `seq_lengths` is {row.tolist()!r:.60}. It must be a list of "
                "lengths of 1 or more."
            )
        ids[number, : row.sum()] = np.arange(1, len(row) + 1).repeat(row)
    return torch.from_numpy(ids)


def documents_from_separators(
    input_ids: Any,
    separator_ids: int | Collection[int],
    *,
    attention_mask: Any = None,
    pad_id: int | None = None,
) -> Tensor:
    """Document ids for rows that are already packed. With separator 2 and pad 0:

        ids        7 2 8 2 2 9 0
        documents  1 1 2 2 2 3 0

    A separator, or a run of them, belongs to the document that it ends, and an unfinished last
    document counts. Padding is where `attention_mask` is 0 or, without one, a run of `pad_id` at
    either end. If that id is a separator too, the first of the closing run is taken as real.
    """
    ids = torch.atleast_2d(torch.as_tensor(input_ids))
    separators = as_list(separator_ids)
    if attention_mask is not None:
        real = torch.atleast_2d(torch.as_tensor(attention_mask)).bool()
        if real.shape != ids.shape:
            raise ValueError(f"The mask is {tuple(real.shape)} and the ids are {tuple(ids.shape)}.")
    elif pad_id is None:
        real = torch.ones_like(ids, dtype=torch.bool)
    else:
        other = ids != pad_id
        real = (other.cumsum(1) > 0) & (other.flip(1).cumsum(1).flip(1) > 0)
        if pad_id in separators:
            real = real | _previous(real)
    ends = torch.isin(ids, ids.new_tensor(separators)) & real
    starts = real & (~_previous(real) | (_previous(ends) & ~ends))
    return starts.cumsum(1) * real


def document_positions(documents: Tensor) -> Tensor:
    """Count from 0 in each document. Padding gets 0."""
    columns = torch.arange(documents.shape[1], device=documents.device)
    return (columns - (columns * _starts(documents)).cummax(1).values) * (documents > 0)


def document_labels(labels: Any, documents: Tensor) -> Tensor:
    """Take out padding, and each document's first token, which another would have to predict."""
    return torch.as_tensor(labels).masked_fill(_starts(documents) | (documents == 0), IGNORE)


def document_mask(documents: Tensor, window: int | None = None) -> Tensor:
    """(rows, 1, length, length), True where a token may see an earlier one of its own document.

    With `window`, it sees at most that many, itself included. Padding sees only itself, since a
    row of all False can give NaN. Only `sdpa` attention reads this form: see `additive_mask`.
    """
    same = (documents[:, :, None] == documents[:, None, :]) & (documents[:, :, None] > 0)
    itself = torch.eye(documents.shape[1], dtype=torch.bool, device=documents.device)
    mask = (same | itself).tril()
    if window is not None:
        require_count("window", window)
        mask = mask.triu(1 - window)
    return mask[:, None]


def additive_mask(mask: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """0 where `mask` is True, and very negative elsewhere. Both `eager` and `sdpa` read this."""
    return torch.zeros_like(mask, dtype=dtype).masked_fill(~mask.bool(), torch.finfo(dtype).min)


def _previous(values: Tensor) -> Tensor:
    return pad(values[:, :-1], (1, 0))


def _starts(documents: Tensor) -> Tensor:
    return documents != _previous(documents)
