"""Setting up pad and stop tokens, and adding new ones."""

from typing import Literal, NamedTuple

import torch
from tokenizers import AddedToken
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from course_utils.core.arguments import require_choice
from course_utils.core.chats import eos_token
from course_utils.core.generation import configured_stop_ids, trained_stop_ids
from course_utils.core.probing import same_randomness

SAVE_EMBEDDINGS = "_save_embeddings_with_adapter"
"""Set on a model: whether its embeddings are no longer the base's, grown by mean rows."""


class TokenSetup(NamedTuple):
    pad_id: int
    stop_ids: list[int]


def usable_pad_id(tokenizer: PreTrainedTokenizerBase) -> int:
    """The pad token's id if it is in the vocabulary, and otherwise EOS's."""
    find = tokenizer.backend_tokenizer.token_to_id  # Unlike `pad_token_id`, never UNK's by default.
    pad_id = find(tokenizer.pad_token) if tokenizer.pad_token else None
    return find(eos_token(tokenizer)) if pad_id is None else pad_id


def set_up_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> TokenSetup:
    """Give the tokenizer a pad token, and make `model.generate` stop where `encode` ends answers.

    A pad token is kept if the tokenizer and the model both know it. Otherwise EOS stands in,
    which is safe with a collator that masks by position. No weight changes.
    """
    rows = embedding_rows(model)
    eos_token(tokenizer)
    if missing := [id_ for id_ in trained_stop_ids(tokenizer) if id_ >= rows]:
        raise ValueError(
            f"The stop token {tokenizer.decode(missing[0])!r} has id {missing[0]}, but the model "
            f"has {rows} embeddings. Pass it to `add_token`, or load the model's own tokenizer."
        )
    pad_id = usable_pad_id(tokenizer)
    tokenizer.pad_token = (
        tokenizer.convert_ids_to_tokens(pad_id) if pad_id < rows else eos_token(tokenizer)
    )
    stop_ids = list(dict.fromkeys([*trained_stop_ids(tokenizer), *configured_stop_ids(model)]))
    # Not `model.config.pad_token_id`: on reload, Llama stops training that id's embedding.
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    model.generation_config.eos_token_id = stop_ids
    return TokenSetup(tokenizer.pad_token_id, stop_ids)


def add_token(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    token: str,
    role: Literal["pad", "eos", "stop"] | None = None,
) -> int:
    """Add a special token to the tokenizer and the model, and return its id.

    The embeddings grow if they must and never shrink. A new row starts as the mean of the old
    ones. `role` makes it the pad token, the EOS, or one more token at which generation stops.
    Call this before adding LoRA, and pass the id to `trainable_token_rows` unless it is padding.
    """
    require_choice("role", role, ("pad", "eos", "stop", None))
    if not token.strip():
        raise ValueError("`token` is empty. Give it a name, such as '<end>'.")
    if hasattr(model, "peft_config"):
        raise ValueError("Add tokens before LoRA: load the base model, add them, then adapt it.")
    known, rows = len(tokenizer), embedding_rows(model)
    tokenizer.add_tokens([AddedToken(token, special=True, normalized=False)], special_tokens=True)
    token_id: int = tokenizer.convert_tokens_to_ids(token)

    grow_embeddings(model, len(tokenizer))
    if known < min(rows, len(tokenizer)):  # A spare row past the vocabulary: it holds only noise.
        _fill_with_mean(model, known, len(tokenizer))
        setattr(model, SAVE_EMBEDDINGS, True)

    if role == "pad":
        tokenizer.pad_token = token
        model.generation_config.pad_token_id = token_id
    elif role:
        model.generation_config.eos_token_id = list(
            dict.fromkeys([token_id, *configured_stop_ids(model)])
        )
        if role == "eos":
            tokenizer.eos_token = token
    return token_id


def grow_embeddings(model: PreTrainedModel, wanted: int) -> None:
    """Append rows, each the mean of the old ones, until there are as many as wanted."""
    rows = embedding_rows(model)
    if wanted > rows:
        with same_randomness():
            model.resize_token_embeddings(wanted, mean_resizing=False)
        _fill_with_mean(model, rows, wanted)
        setattr(model, SAVE_EMBEDDINGS, getattr(model, SAVE_EMBEDDINGS, False))


@torch.no_grad()
def _fill_with_mean(model: PreTrainedModel, start: int, end: int) -> None:
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        for values in layer.parameters() if layer is not None else ():
            values[start:end] = values[:start].mean(0, dtype=torch.float32)


def embedding_rows(model: PreTrainedModel) -> int:
    # From the shape of a parameter, since PEFT's wrappers may compute `.weight` afresh.
    return max(len(values) for values in model.get_input_embeddings().parameters())
