"""From an Arrow table to a `Dataset`."""

import uuid

import pyarrow as pa
from datasets import Dataset


def in_memory(table: pa.Table) -> Dataset:
    return Dataset(table, fingerprint=uuid.uuid4().hex)  # Or it hashes every value.
