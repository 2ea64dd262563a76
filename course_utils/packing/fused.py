"""Llama's norm and gate in fewer passes over memory, and with fewer tensors kept for backward."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import silu

# In these families the two modules are Llama's, line for line.
_KNOWN = re.compile(r"transformers\.models\.(llama|mistral|qwen2|qwen3)\.")


def fused_forwards(model: Any) -> dict[nn.Module, Callable[..., Any]]:
    """A value for `replaced_forwards`. It is empty but for fp32 weights on a CPU."""
    forwards: dict[nn.Module, Callable[..., Any]] = {}
    if model.device.type != "cpu" or model.dtype != torch.float32:
        return forwards
    for module in model.modules():
        kind = type(module)
        if "forward" in vars(module) or not _KNOWN.match(kind.__module__):
            continue
        if kind.__name__.endswith("RMSNorm"):
            forwards[module] = partial(_norm, module)
        elif kind.__name__.endswith("MLP") and module.config.hidden_act == "silu":
            forwards[module] = partial(_mlp, module)
    return forwards


def _norm(module: Any, states: Tensor) -> Tensor:
    if states.dtype != torch.float32:  # Autocast has narrowed them.
        return type(module).forward(module, states)
    return RmsNorm.apply(states, module.weight, module.variance_epsilon)


def _mlp(module: Any, states: Tensor) -> Tensor:
    return module.down_proj(Gate.apply(module.gate_proj(states), module.up_proj(states)))


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        lengths = torch.linalg.vector_norm(states, dim=-1, keepdim=True)
        scale = (lengths.square() / len(weight) + epsilon).rsqrt()
        context.save_for_backward(states, weight, scale)
        return (states * scale).mul_(weight)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, scale = context.saved_tensors
        weighted, for_weight = gradient * weight, None
        along = torch.linalg.vecdot(weighted, states)[..., None] * scale.square() / len(weight)
        if context.needs_input_grad[1]:
            for_weight = (gradient * states).mul_(scale).flatten(0, -2).sum(0)
        return weighted.addcmul_(states, -along).mul_(scale), for_weight, None


class Gate(torch.autograd.Function):
    """`silu(gate) * up`. Working out the SiLU again is cheaper than keeping it."""

    @staticmethod
    def forward(context: Any, gate: Tensor, up: Tensor) -> Tensor:
        context.save_for_backward(gate, up)
        return silu(gate).mul_(up)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        gate, up = context.saved_tensors
        for_gate = gradient * up
        torch.ops.aten.silu_backward.grad_input(for_gate, gate, grad_input=for_gate)
        return for_gate, silu(gate).mul_(gradient)
