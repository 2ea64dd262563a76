"""How many tokens a model can really take."""

from dataclasses import dataclass
from typing import Literal

from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

_DECLARED = ("max_encoder_position_embeddings", "max_position_embeddings", "max_seq_len")
_PLACEHOLDER = 10**9  # A tokenizer that was given no length reports 1e30.


@dataclass(frozen=True)
class ContextLimit:
    """How long an input a model takes, and whether going past that crashes it."""

    kind: Literal["hard", "soft"]
    """Hard: positions come from a table, and one more token raises. Soft: they are computed."""
    tokens: int | None
    """The most that run, if hard. If soft, the length that the config declares, if any."""
    tokenizer_tokens: int | None
    """Where `truncation=True` cuts. None for a placeholder, with which it cuts nothing."""


def context_limit(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None = None
) -> ContextLimit:
    """The limit on a model's input, from its layers. The model may be on the meta device."""
    figure = tokenizer.model_max_length if tokenizer is not None else _PLACEHOLDER
    own = int(figure) if figure < _PLACEHOLDER else None
    config = (
        model.config.get_text_config() if hasattr(model.config, "text_config") else model.config
    )
    declared = next(filter(None, (getattr(config, name, None) for name in _DECLARED)), None)
    if declared is None or declared < 0:
        return ContextLimit("soft", None, own)
    if config.model_type == "mpt":  # Its distance biases are built for this length and no more.
        return ContextLimit("hard", declared, own)
    table = _position_table(model.get_encoder() if config.is_encoder_decoder else model, declared)
    if table is None:
        return ContextLimit("soft", declared, own)
    # RoBERTa starts counting after its padding index, so its 514 rows hold 512 positions.
    reserved = getattr(table, "padding_idx", None)
    return ContextLimit("hard", declared if reserved is None else declared - reserved - 1, own)


def require_room(model: PreTrainedModel, tokens: int, what: str, remedy: str) -> None:
    """Refuse past a hard limit, where a GPU would give an assert that needs a restart."""
    limit = context_limit(model)
    if limit.kind == "hard" and limit.tokens is not None and tokens > limit.tokens:
        raise ValueError(
            f"{what} would take {tokens} positions, and the model has {limit.tokens}. {remedy}"
        )


def _position_table(model: nn.Module, declared: int) -> nn.Module | None:
    """The module that holds a row for each position. BART's and OPT's have two to spare."""
    for path, module in model.named_modules():
        if hasattr(module, "make_weights"):  # A sinusoidal table that grows on demand.
            continue
        for name, values in (*module.named_parameters("", False), *module.named_buffers("", False)):
            is_table = values.ndim == 2 and declared <= len(values) <= declared + 2
            if is_table and any(word in f"{path}.{name}" for word in ("position", "pos_", "wpe")):
                return module
    return None
