"""Skipping a layer's MLP at positions whose output nobody reads."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from course_utils.core.batches import tokens_per_batch
from course_utils.core.kernels import replaced_forwards
from course_utils.core.probing import unwrapped

# In these, each layer runs once, and only attention mixes positions.
_PLAIN_DECODERS = ("gemma2", "gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3")


def last_mlp_only_at(model: Any, where: Tensor) -> dict[nn.Module, Callable[..., Any]]:
    """A value for `replaced_forwards`. `where`, (rows, length), marks the positions to compute."""
    return {mlp: _only_at(model, mlp, where) for mlp in _mlps(model)[-1:]}


@contextmanager
def skipping_padding(model: Any) -> Iterator[None]:
    """In `model.generate`'s pass over the prompts, run no MLP on padding."""
    mlps = _mlps(model)

    def prepare(_: Any, __: Any, inputs: dict[str, Any]) -> None:
        replaced.close()
        ids, mask = inputs.get("input_ids"), inputs.get("attention_mask")
        if isinstance(mask, Tensor) and ids is not None and mask.shape == ids.shape:
            real = mask.bool()
            replaced.enter_context(replaced_forwards({x: _only_at(model, x, real) for x in mlps}))

    with (
        ExitStack() as replaced,
        unwrapped(model).register_forward_pre_hook(prepare, with_kwargs=True),
    ):
        yield


def _mlps(model: Any) -> list[nn.Module]:
    if model.config.model_type not in _PLAIN_DECODERS:
        return []
    return [module for name, module in model.named_modules() if name.endswith(".mlp")]


def _only_at(model: Any, mlp: nn.Module, where: Tensor) -> Callable[[Tensor], Tensor]:
    forward = mlp.forward

    def only_there(states: Tensor) -> Tensor:
        # Through such hooks PEFT hands its layers values for each row, so the rows must stay.
        if any(module._forward_pre_hooks for module in mlp.modules()):
            return forward(states)
        wanted = where.to(states.device)
        outputs = torch.cat(list(map(forward, states[wanted].split(tokens_per_batch(model)))))
        return outputs.new_zeros(states.shape).index_put_((wanted,), outputs)

    return only_there
