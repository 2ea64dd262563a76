"""Lending a model faster kernels for the same fp32 arithmetic. See docs/benchmarks.md."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_SMALLEST_WEIGHT = 64 * 64  # Below this, the call costs more than the multiplication.


@contextmanager
def replaced_forwards(forwards: Mapping[nn.Module, Callable[..., Any]]) -> Iterator[None]:
    """Give each module another `forward` for a while. Its weights and hooks stay as they are."""
    earlier = {module: vars(module).get("forward") for module in forwards}
    for module, forward in forwards.items():
        vars(module)["forward"] = forward
    try:
        yield
    finally:
        for module, own in earlier.items():
            if own is None:  # The `kernels` package removes it when a module changes its mode.
                vars(module).pop("forward", None)
            else:
                vars(module)["forward"] = own


@contextmanager
def fast_kernels(model: nn.Module) -> Iterator[None]:
    """Run GPT-2's GELU as one operation and, on AMD processors, linear layers through oneDNN."""
    forwards: dict[nn.Module, Callable[..., Any]] = {}
    for module in model.modules():
        if "forward" in vars(module):  # Someone else, such as `accelerate`, has replaced it.
            continue
        if type(module) is NewGELUActivation:
            forwards[module] = partial(nn.functional.gelu, approximate="tanh")
        elif type(module) in (nn.Linear, Conv1D) and _suits_onednn(module.weight):
            forwards[module] = partial(_layer_forward, module)
    with replaced_forwards(forwards):
        yield


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, by the faster route."""
    is_plain = inputs.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    rows = inputs.shape[:-1].numel()
    if not (is_plain and 0 < rows <= _most_rows() and _suits_onednn(weight)):
        return nn.functional.linear(inputs, weight, bias)
    if torch.is_grad_enabled():
        return _OneDnnLinear.apply(inputs, weight, bias)
    return _multiply(inputs, weight, bias)


def _layer_forward(layer: Any, inputs: Tensor) -> Tensor:
    return linear(inputs, layer.weight.T if type(layer) is Conv1D else layer.weight, layer.bias)


def _suits_onednn(weight: Any) -> bool:
    return (
        type(weight) in (nn.Parameter, Tensor)
        and weight.is_cpu
        and weight.dtype == torch.float32
        and weight.numel() >= _SMALLEST_WEIGHT
        and bool(torch.backends.mkldnn.enabled)
        and _most_rows() > 0
    )


@cache
def _most_rows() -> float:
    """The most rows of input that oneDNN multiplies faster than torch's default, Intel's MKL."""
    processor = torch.cpu.get_capabilities()
    has_both = torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    if not (has_both and "AMD" in processor.get("cpu_name", "")):
        return 0
    # With AVX-512, MKL has under half of oneDNN's speed. Without, it trails only on a few rows.
    return math.inf if processor.get("avx512_f") else 64


def _multiply(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # The operator that `torch.compile` emits for a linear layer. It needs no compiler itself.
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs if context.needs_input_grad[1] else None, weight)
        return _multiply(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        for_inputs, for_weight, for_bias = context.needs_input_grad
        flat = gradient.reshape(-1, len(weight))
        return (
            _multiply(gradient, weight.T) if for_inputs else None,
            _multiply(flat.T, inputs.reshape(len(flat), -1).contiguous().T) if for_weight else None,
            flat.sum(0) if for_bias else None,
        )
