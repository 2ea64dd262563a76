"""Loading pretrained models, and giving them adapters."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from course_utils.core.hub import is_loading_error
from course_utils.core.limits import context_limit
from course_utils.lab.hardware import device, free


def load_tokenizer(name: str, **options: Any) -> PreTrainedTokenizerBase:
    """A fresh tokenizer. It never runs code from the Hub, and a failure says what to check."""
    return _load(transformers.AutoTokenizer.from_pretrained, name, **options)


def load_model(name: str, kind: Any = None, **options: Any) -> PreTrainedModel:
    """A fresh copy, in fp32 whatever the checkpoint's type, since bf16 rounds small updates away.

    `kind` is an `AutoModel...` class. The default is the one that generates text.
    """
    free()
    if kind is None:
        is_seq2seq = _load(transformers.AutoConfig.from_pretrained, name).is_encoder_decoder
        kind = (
            transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
        )
    previous = transformers.logging.set_tqdm_hook(_without_loading_bar)
    try:
        return _load(kind.from_pretrained, name, dtype=torch.float32, **options).to(device())
    finally:
        transformers.logging.set_tqdm_hook(previous)


def load_limit(name: str) -> int | None:
    """The most tokens that the model takes or was made for, found without its weights."""
    config = _load(transformers.AutoConfig.from_pretrained, name)
    with torch.device("meta"):
        skeleton = transformers.AutoModel.from_config(config, trust_remote_code=False)
    return context_limit(skeleton).tokens


def enable_checkpointing(model: Any) -> None:
    """Recompute activations in the backward pass: far less memory, for a third more time."""
    (
        getattr(model, "activation_checkpointing_enable", None)
        or model.gradient_checkpointing_enable
    )()


def add_lora(model: PreTrainedModel, seed: int = 0, **options: Any) -> Any:
    """Wrap the model, in place, with chapter 00's starting values. `options` go to `LoraConfig`."""
    from peft import LoraConfig, get_peft_model  # Slow to import, and not every chapter trains.

    settings = {
        "r": 8,
        "lora_alpha": 16,
        "target_modules": "all-linear",
        "task_type": "SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
    }
    transformers.set_seed(seed)
    with warnings.catch_warnings():
        # PEFT reports that it has noticed GPT-2's transposed weights, and handles them.
        warnings.filterwarnings("ignore", "fan_in_fan_out")
        return get_peft_model(model, LoraConfig(**{**settings, **options}))


def _without_loading_bar(factory: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    """Downloads keep their bar. Reading weights from disk is quick and would leave clutter."""
    return factory(*args, **{**options, "disable": True})


def _load(loader: Callable[..., Any], name: str, **options: Any) -> Any:
    try:
        return loader(name, **{"trust_remote_code": False, **options})
    except Exception as error:
        if not is_loading_error(error):
            raise
        reason = str(error).strip().partition("\n")[0]
        raise OSError(
            f"Cannot load the model {name!r}. Check its name, in the MODEL setting or --model, "
            "and your connection to huggingface.co; a gated model also needs `hf auth login`. "
            f"Offline, name a folder that holds the model. The library said: {reason}"
        ) from None
