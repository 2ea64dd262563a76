"""Where a padded row's real tokens are, from its mask and never from its ids."""

from typing import Any

import torch
from torch import Tensor


def positions_from_mask(attention_mask: Any) -> Tensor:
    """Count real tokens from 0. `[[0, 0, 1, 1, 0]]` gives `[[0, 0, 0, 1, 1]]`."""
    return counted_from_zero(unbroken(attention_mask))


def counted_from_zero(unbroken_mask: Tensor) -> Tensor:
    return (unbroken_mask.cumsum(1) - 1).clamp(min=0)


def last_real_token(attention_mask: Any) -> Tensor:
    """The column of each row's last 1, with padding on either side or on both."""
    return unbroken(attention_mask).cumsum(1).argmax(1)


def unbroken(mask: Any, name: str = "attention_mask") -> Tensor:
    """The mask as booleans, once it is known that each row is one run of 1s."""
    values = torch.as_tensor(mask)
    if values.ndim != 2 or ((values != 0) & (values != 1)).any():
        raise ValueError(f"`{name}` must be (rows, length) and hold only 0s and 1s.")
    real = values.bool()
    runs = real[:, :1].sum(1) + (real[:, 1:] & ~real[:, :-1]).sum(1)
    if len(wrong := (runs != 1).nonzero()):
        row = int(wrong[0])
        raise ValueError(
            f"Row {row} of `{name}` has {'a hole' if runs[row] else 'no real token'}. Build the "
            "mask from lengths: comparing ids with the pad id also hides real tokens with that id."
        )
    return real
