"""What a piece of work costs in time and in memory."""

import time
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from course_utils.lab.hardware import device


def timed[Result](
    work: Callable[..., Result], *arguments: Any, **options: Any
) -> tuple[Result, float]:
    """The result, and the seconds that it took."""
    wait = torch.cuda.synchronize if device() == "cuda" else lambda: None
    wait()
    started = time.perf_counter()
    result = work(*arguments, **options)
    wait()
    return result, time.perf_counter() - started


def peak_memory(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    """The most megabytes of new tensors alive at once, so without the weights.

    Counting tensors gives the same figure on every machine. It misses a kernel's own scratch.
    """
    with _TensorCounter() as counter:
        work(*arguments, **options)
    return counter.peak / 1e6


class _TensorCounter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.alive = self.peak = 0

    def __torch_dispatch__(
        self, operator: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        result = operator(*arguments, **(options or {}))
        given = _storages((arguments, options))
        for address, storage in _storages(result).items():
            if address not in given:  # Otherwise it is a view, or was changed in place.
                self._count(storage.nbytes())
                weakref.finalize(storage, self._count, -storage.nbytes())
        return result

    def _count(self, change: int) -> None:
        self.alive += change
        self.peak = max(self.peak, self.alive)


def _storages(values: Any) -> dict[int, torch.UntypedStorage]:
    tensors = (value for value in tree_leaves(values) if isinstance(value, torch.Tensor))
    return {tensor.untyped_storage().data_ptr(): tensor.untyped_storage() for tensor in tensors}
