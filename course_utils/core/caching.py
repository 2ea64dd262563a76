"""A cache of keys and values with room to grow. The library's copies all of it for each token."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor
from torch.nn.functional import pad
from transformers import DynamicCache, DynamicLayer

from course_utils.core.probing import unwrapped

_ROOM = 64  # Tokens.


@contextmanager
def roomy_cache(model: Any) -> Iterator[None]:
    """Swap the plain layers of the cache that `model.generate` builds, whatever it names it."""

    def swap(_: Any, __: Any, inputs: dict[str, Any]) -> None:
        for cache in inputs.values():
            if type(cache) is DynamicCache and not cache.offloading:
                for number, layer in enumerate(cache.layers):
                    if type(layer) is DynamicLayer and not layer.is_initialized:
                        cache.layers[number] = _RoomyLayer()

    with unwrapped(model).register_forward_pre_hook(swap, with_kwargs=True):
        yield


class _RoomyLayer(DynamicLayer):
    keys: Tensor
    values: Tensor
    _stores: tuple[Tensor, ...] = ()
    _lent: Tensor | None = None

    def update(
        self, keys: Tensor, values: Tensor, *more: Any, **options: Any
    ) -> tuple[Tensor, Tensor]:
        if self._stores and self.keys is not self._lent:  # Beam search has reordered the rows.
            return super().update(keys, values, *more, **options)
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        if self._stores and end <= self._stores[0].shape[-2]:
            for store, new in zip(self._stores, (keys, values), strict=True):
                store[..., start:end, :] = new
        else:
            whole = super().update(keys, values, *more, **options)
            self._stores = tuple(pad(states, (0, 0, 0, _ROOM)) for states in whole)
        self.keys, self.values = (store[..., :end, :] for store in self._stores)
        self._lent = self.keys
        return self.keys, self.values
