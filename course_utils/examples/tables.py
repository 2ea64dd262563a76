"""Building a `Dataset` from many rows without needless work."""

import gc
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from datasets import Dataset


def in_memory(table: pa.Table) -> Dataset:
    return Dataset(table, fingerprint=uuid.uuid4().hex)  # Or it hashes every value.


@contextmanager
def without_collection() -> Iterator[None]:
    """The collector would go over the rows again and again, and none is garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
