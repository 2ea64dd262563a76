"""Generating in batches, with an exact account of whether each answer stopped."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from course_utils.core.arguments import as_list, require_count
from course_utils.core.batches import batches_by_length, evaluating, pad
from course_utils.core.caching import roomy_cache
from course_utils.core.chats import turn_end_token
from course_utils.core.limits import require_room
from course_utils.core.prompts import Prompt, PromptFormat
from course_utils.core.skipping import skipping_padding

# Whatever a checkpoint's generation config says, these leave the model's own distribution.
_NO_PENALTIES = {
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": None,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
    "bad_words_ids": None,
    "forced_eos_token_id": None,
}
UNFILTERED = {"do_sample": True, "top_k": 0, "top_p": 1.0, "min_p": None, "typical_p": 1.0}
"""Settings that sample from all tokens. Left alone, the library keeps only the top 50."""


@dataclass(frozen=True)
class Generation:
    ids: list[int]
    """The new tokens, through the first stop token."""
    text: str
    """What they spell, without that stop token."""
    stopped: bool
    """False if the answer ran into `max_new_tokens`."""
    log_probs: list[float] | None = field(default=None, repr=False)
    """If asked for: of each id, in the distribution from which it was really drawn."""


def configured_stop_ids(model: PreTrainedModel) -> list[int]:
    """The ids at which the library's own `model.generate` stops."""
    ids = model.generation_config.eos_token_id
    return [] if ids is None else [ids] if isinstance(ids, int) else list(ids)


def trained_stop_ids(tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """The ids with which `encode` ends answers: EOS, and the chat template's end of turn."""
    tokens = [token for token in (tokenizer.eos_token, turn_end_token(tokenizer)) if token]
    ids = dict.fromkeys(map(tokenizer.backend_tokenizer.token_to_id, tokens))
    return [id_ for id_ in ids if id_ is not None]


def first_stop(ids: Sequence[int], stop_ids: list[int]) -> int:
    """Its index, or the length if there is none."""
    ids = ids if isinstance(ids, list) else as_list(ids)
    return min((ids.index(stop) for stop in stop_ids if stop in ids), default=len(ids))


def generate(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    prompts: Iterable[Prompt],
    max_new_tokens: int,
    batch_size: int = 16,
    *,
    stop_ids: Iterable[int] | None = None,
    rendered: bool | None = None,
    log_probs: bool = False,
    **settings: Any,
) -> list[Generation]:
    """Answer each prompt, in order. Greedy, unless `settings` for `model.generate` say otherwise.

    A string, or a list of ids, is used as written. A list of messages, or an example with a
    `question`, `messages` or a `prompt`, is formatted exactly as `encode` formats it, less its
    last answer. Special tokens spelled in the text stay text, except in a string that is plainly
    a rendered chat; `rendered` decides it for all prompts.

    `stop_ids` defaults to those of the model's generation config, the tokenizer's EOS and the
    chat template's end of turn. The model and the tokenizer are left as they were.
    """
    if isinstance(prompts, str | Mapping):
        raise TypeError("`prompts` must be a list. For one prompt, pass `[prompt]`.")
    require_count("max_new_tokens", max_new_tokens)
    require_count("batch_size", batch_size)
    if settings.get("num_return_sequences", 1) != 1:
        raise ValueError("Each prompt gets one answer. For several, repeat the prompt.")
    if log_probs and settings.get("num_beams", 1) != 1:
        raise ValueError("Beam search draws from no distribution. Leave `log_probs` off.")
    encoder_decoder = model.config.is_encoder_decoder
    format_ = PromptFormat(tokenizer, encoder_decoder=encoder_decoder, rendered=rendered)
    rows = format_.prompt_ids(list(prompts))
    if [] in rows:
        raise ValueError(
            f"Prompt {rows.index([])} is empty and the tokenizer adds no BOS, so the model has "
            "nothing to continue. Give it some text."
        )
    longest = max(map(len, rows), default=0)
    require_room(
        model,
        max(longest, max_new_tokens) if encoder_decoder else longest + max_new_tokens,
        f"The longest prompt, of {longest} tokens, and {max_new_tokens} new ones",
        "Shorten the prompt or lower `max_new_tokens`.",
    )
    if stop_ids is None:
        stop_ids = [*configured_stop_ids(model), *trained_stop_ids(tokenizer)]
    stops = list(dict.fromkeys(stop_ids))
    # Padding is masked by position, so any id will do; this one is sure to have an embedding.
    filler = stops[0] if stops else 0
    settings = {
        "do_sample": False,
        "num_beams": 1,
        **_NO_PENALTIES,
        "use_cache": True,  # Trainer switches the cache off in the model's config.
        **settings,
        "max_new_tokens": max_new_tokens,
        "eos_token_id": stops or None,
        "pad_token_id": filler,
        "return_dict_in_generate": True,
        "output_scores": log_probs,
    }

    answers: dict[int, Generation] = {}
    with evaluating(model), ExitStack() as savings:
        if model.device.type == "cpu":  # Both trade arithmetic for calls, which cost a GPU more.
            savings.enter_context(roomy_cache(model))
            savings.enter_context(skipping_padding(model))
        for batch in batches_by_length(list(map(len, rows)), "Generating", max_rows=batch_size):
            ids, mask = pad(
                [rows[row] for row in batch], filler, "right" if encoder_decoder else "left"
            )
            output = model.generate(
                input_ids=ids.to(model.device), attention_mask=mask.to(model.device), **settings
            )
            new = output.sequences[:, 1 if encoder_decoder else ids.shape[1] :]
            chances = _log_probs_of(new, output.scores) if log_probs else [None] * len(batch)
            for row, tokens, scores in zip(batch, new.tolist(), chances, strict=True):
                answers[row] = _through_first_stop(tokens, scores, stops, tokenizer)
    return [answers[row] for row in range(len(rows))]


def _log_probs_of(ids: torch.Tensor, scores: Iterable[torch.Tensor]) -> list[Any]:
    steps = zip(scores, ids.T, strict=True)
    chosen = [logits.log_softmax(-1).gather(1, step[:, None]) for logits, step in steps]
    return torch.cat(chosen, dim=1).tolist()


def _through_first_stop(
    ids: list[int],
    log_probs: list[float] | None,
    stop_ids: list[int],
    tokenizer: PreTrainedTokenizerBase,
) -> Generation:
    end = first_stop(ids, stop_ids)
    text = tokenizer.decode(ids[:end], clean_up_tokenization_spaces=False)
    return Generation(ids[: end + 1], text, end < len(ids), log_probs and log_probs[: end + 1])
