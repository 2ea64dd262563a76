"""The perplexity of a text that is longer than the model's window."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import PreTrainedModel

from course_utils.context.windows import window_row
from course_utils.core.arguments import require_count
from course_utils.core.logprobs import label_log_probs
from course_utils.core.rows import Row


class Perplexity(NamedTuple):
    """A perplexity, and the number of tokens that it is over."""

    perplexity: float
    scored_tokens: int


def windowed_perplexity(
    model: PreTrainedModel, input_ids: Sequence[int] | torch.Tensor, size: int, overlap: int
) -> Perplexity:
    """Score each token once, in the first window that predicts it, and average over tokens.

    With any overlap, that is every token but the first. With none, each window's first token
    has nothing before it and goes unscored. If the ids open with the model's BOS, and that is
    not also its EOS, every window repeats it.
    """
    require_count("size", size, 2)
    ids = torch.as_tensor(input_ids)
    if ids.shape[:-1].numel() != 1 or ids.numel() < 2:
        raise ValueError(f"`input_ids` must be one list of 2 or more ids, not {tuple(ids.shape)}.")
    if model.config.is_encoder_decoder:
        raise TypeError("Perplexity over windows needs a decoder, not an encoder-decoder.")
    row = ids.flatten().tolist()
    bos, eos = (getattr(model.config, f"{name}_token_id", None) for name in ("bos", "eos"))
    windows = window_row(Row(row, row), size, overlap, prompt=int(row[0] == bos != eos))
    scores = torch.cat(label_log_probs(model, [window._asdict() for window in windows]))
    return Perplexity(scores.double().mean().neg().exp().item(), len(scores))
