"""Real tokenizers and tiny random models."""

import copy
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.public_data import MissingData
from course_utils import lab

TOKENIZERS = {
    "base": "HuggingFaceTB/SmolLM2-135M",
    "instruct": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "distilbert/distilgpt2",
    "t5": "google/flan-t5-small",
    "bert": "distilbert/distilbert-base-cased-distilled-squad",
}
AWKWARD = [
    "naïve café",
    "你好，世界。",
    "नमस्ते दुनिया",
    "👩‍👩‍👧 🎉",
    "a\r\nb",
    "<b>$x$</b>",
    "  two  spaces ",
]

_SMALL = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,  # Large enough that a wrong position or mask moves the logits.
}
_OWN_NAMES = {
    "gpt2": {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0},
    "gemma2": {"head_dim": 8, "sliding_window": 5, "attn_logit_softcapping": 0.5},
    "mistral": {"sliding_window": 5},
    "qwen3": {"head_dim": 8},
    "t5": {
        "num_layers": 2,
        "d_ff": 32,
        "d_kv": 8,
        "dropout_rate": 0.0,
        "decoder_start_token_id": 0,
    },
}


@cache
def shared_tokenizer(name):
    """For tests that do not change it."""
    return AutoTokenizer.from_pretrained(TOKENIZERS[name])


def own_tokenizer(name, **attributes):
    tokenizer = copy.deepcopy(shared_tokenizer(name))
    for attribute, value in attributes.items():
        setattr(tokenizer, attribute, value)
    return tokenizer


def tiny_model(kind="llama", tokenizer=None, *, auto=None, seed=0, **settings):
    """With a tokenizer, the model has its vocabulary and EOS. Without, 100 ids of which 2 stops."""
    tokens = {"vocab_size": 100, "eos_token_id": 2, "bos_token_id": None, "pad_token_id": None}
    if tokenizer is not None:
        tokens |= {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    if kind == "t5":
        tokens["pad_token_id"] = 0
    config = AutoConfig.for_model(kind, **_SMALL | _OWN_NAMES.get(kind, {}) | tokens | settings)
    auto = auto or (AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM)
    torch.manual_seed(seed)
    return auto.from_config(config).eval()


def arguments(folder, **settings):
    quiet = {"use_cpu": True, "report_to": "none", "save_strategy": "no", "disable_tqdm": True}
    return transformers.TrainingArguments(str(folder), **quiet | settings)


def graded(row, tokenizer):
    """The text of each run of targets."""
    runs, previous = [], -100
    for label in row["labels"]:
        if label != -100:
            runs += [[]] * (previous == -100)
            runs[-1].append(label)
        previous = label
    return [tokenizer.decode(run) for run in runs]


def chat(*contents, system=None):
    turns = [{"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)]
    return {"messages": [{"role": "system", "content": system}] * bool(system) + turns}


def public(reader):
    try:
        return reader()
    except MissingData as reason:
        pytest.skip(str(reason))


def peers():
    pytest.importorskip("trl", reason="TRL is not installed, and cannot be on Colab's versions")
    from benchmarks import peers

    return peers


def torchrun(module, *given):
    try:
        with chdir(Path(__file__).parent.parent):
            return lab.torchrun("-m", module, *given)
    except lab.CannotLaunch as reason:
        pytest.skip(str(reason))
