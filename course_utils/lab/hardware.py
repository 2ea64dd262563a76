"""Which device to use, in which precision, and giving its memory back."""

import ctypes
import gc
import platform
from typing import Literal

import torch

Precision = Literal["fp32", "fp16", "bf16"]

# Pretrained in bf16, with activations beyond fp16's largest number, 65,504.
_OVERFLOW_IN_FP16 = ("t5", "mt5", "umt5", "longt5", "gemma")


def device() -> str:
    """CUDA or the CPU. Never Apple's `mps`, on which the course has not been run."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def choose_precision(model_type: str) -> Precision:
    """The type for mixed-precision training on this machine. The weights stay in fp32."""
    if device() == "cpu":
        return "fp32"
    # A T4 claims bf16 unless emulation, which is slow, is ruled out.
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return "bf16"
    return "fp32" if model_type.startswith(_OVERFLOW_IN_FP16) else "fp16"


def free(*models: torch.nn.Module) -> None:
    """Return all unused memory, and these models' weights too. They cannot be used afterwards."""
    for model in models:
        model.to("meta")
    gc.collect()
    if platform.libc_ver()[0] == "glibc":  # It would keep about 1 GB after each training run.
        ctypes.CDLL(None).malloc_trim(0)
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
