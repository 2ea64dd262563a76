"""Trying things on someone's model and trainer, and leaving no trace."""

import copy
import random
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)
_MOST_ITEMS = 256  # A longer container is data, which nobody changes, and not a tally.


def twin[Thing](thing: Thing) -> Thing:
    """A shallow copy with its own tallies and random generators, so that using it is harmless."""
    if not hasattr(thing, "__dict__") or (copied := copy.copy(thing)) is thing:
        return thing
    vars(copied).update({name: _detached(value) for name, value in vars(thing).items()})
    return copied


def _detached(value: Any) -> Any:
    if isinstance(value, _GENERATORS):
        return copy.deepcopy(value)
    if type(value) not in (dict, defaultdict, list, set) or len(value) > _MOST_ITEMS:
        return value
    copied: Any = copy.copy(value)
    if isinstance(value, dict):
        for key, item in value.items():
            copied[key] = _detached(item)
    return copied


def twin_trainer(trainer: Any) -> Any:
    """One that shares the model, and can load batches and take steps short of the optimizer."""
    copied = twin(trainer)
    for name in ("accelerator", "data_collator", "state", "train_dataset"):
        setattr(copied, name, twin(getattr(trainer, name)))
    copied.accelerator.scaler = None  # Its first scale overflows, by design.
    copied.optimizer = None
    return copied


@contextmanager
def same_randomness() -> Iterator[None]:
    """Whatever is drawn inside will be drawn again afterwards."""
    python, numpy = random.getstate(), np.random.get_state()
    cards = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(cards):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def keeping_modes(model: torch.nn.Module) -> Iterator[None]:
    """Afterwards, each module is back in the mode that it had: training or evaluation."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        yield
    finally:
        for module, was_training in modes:
            module.training = was_training


@contextmanager
def borrowing(
    model: torch.nn.Module, learning: Collection[torch.Tensor] = (), *, training: bool = False
) -> Iterator[None]:
    """Hold the model in one mode, with no gradients but for `learning`, and then put all back."""
    weights = [(values, values.requires_grad, values.grad) for values in model.parameters()]
    chosen = set(map(id, learning))
    try:
        for values, *_ in weights:
            values.requires_grad, values.grad = id(values) in chosen, None
        vars(model)["train"] = lambda *_: model  # Trainer calls it before every batch.
        with keeping_modes(model), same_randomness(), torch.enable_grad():
            for module in model.modules():  # In training, a batch norm would update its statistics.
                module.training = training and not hasattr(module, "running_mean")
            yield
    finally:
        vars(model).pop("train", None)
        for values, learned, gradient in weights:
            values.requires_grad, values.grad = learned, gradient


def unwrapped(model: Any) -> Any:
    """The `transformers` model inside PEFT's, `torch.compile`'s and DDP's wrappers."""
    for name in ("module", "_orig_mod"):
        model = vars(model)["_modules"].get(name, model)
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def coarsest_type(model: torch.nn.Module) -> torch.dtype:
    """The least exact type that a forward pass computes in."""
    kinds = {values.dtype for values in model.parameters() if values.is_floating_point()}
    if "_original_forward" in vars(model):  # A Trainer has left its autocast on it.
        kinds.add(torch.bfloat16)
    return max(kinds, key=lambda kind: torch.finfo(kind).eps)


def is_unshared(trainer: Any) -> bool:
    """Whether several processes would train without sharing their gradients.

    `evaluate()` before `train()` marks the model as prepared, so that it never gets its wrapper.
    """
    return (
        trainer.accelerator.num_processes > 1
        and trainer.model_wrapped is trainer.model
        and not (trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled)
        and getattr(trainer.model, "_is_accelerate_prepared", False)
    )
