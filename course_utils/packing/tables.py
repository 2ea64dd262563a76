"""`pack`: joining a data set's examples into rows, with Arrow doing the copying."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset, IterableDataset

from course_utils.core.arguments import require_count
from course_utils.examples.tables import in_memory
from course_utils.packing.planning import checked_lengths, plan_packs

_TOKENS_PER_CHUNK = 2**28  # An Arrow list counts its values in 32 bits.


def pack(
    dataset: Dataset | IterableDataset, max_length: int, *, buffer_size: int = 10_000
) -> Dataset | IterableDataset:
    """Join whole examples into rows of at most `max_length` tokens, and add `seq_lengths`.

    Each list of numbers is a per-token column, and is joined like `input_ids`. Any other column
    becomes a list with one value for each example. A stream gives a stream, which holds
    `buffer_size` examples at a time.
    """
    require_count("max_length", max_length)
    require_count("buffer_size", buffer_size)
    if isinstance(dataset, IterableDataset):
        packer = partial(_pack_buffer, max_length=max_length)
        return dataset.with_format(None).map(
            packer, with_indices=True, batched=True, batch_size=buffer_size
        )
    if not isinstance(dataset, Dataset):
        raise TypeError(
            f"`dataset` must be a Dataset or a stream, not {type(dataset).__name__}. Pass what "
            "`encode` returns, or `Dataset.from_list(rows)`."
        )
    if not len(dataset):
        raise ValueError("The data set is empty. Check the file, split or filter that made it.")
    # After a shuffle or a filter, going through `dataset[:]` would slice out each row in Python.
    chosen = None if dataset._indices is None else dataset._indices.column(0).to_numpy()
    return in_memory(_pack_table(dataset.data.table, max_length, chosen))


def _pack_buffer(batch: Mapping[str, Any], numbers: list[int], max_length: int) -> dict[str, Any]:
    return _pack_table(pa.table(dict(batch)), max_length, first=numbers[0]).to_pydict()


def _pack_table(
    table: pa.Table, max_length: int, chosen: np.ndarray | None = None, first: int = 0
) -> pa.Table:
    per_token = [field.name for field in table.schema if _is_list_of_numbers(field.type)]
    lengths = checked_lengths(_lengths(table, per_token, chosen, first), max_length, first)
    rows = plan_packs(lengths, max_length)
    order = np.argsort(rows.astype(np.min_scalar_type(rows.max())), kind="stable")
    lengths, sources = lengths[order], order if chosen is None else chosen[order]
    example_edges = np.r_[0, np.bincount(rows).cumsum()]
    token_edges = np.r_[0, lengths.cumsum()][example_edges]

    def column(name: str) -> pa.ChunkedArray:
        values = table[name]
        if name not in per_token:
            return _group(values.take(sources).combine_chunks(), example_edges)
        return _group(_end_to_end(values, sources, name), token_edges)

    columns = {name: column(name) for name in table.column_names}
    return pa.table(
        {**columns, "seq_lengths": _group(pa.array(lengths, pa.int32()), example_edges)}
    )


def _end_to_end(lists: pa.ChunkedArray, order: np.ndarray, name: str) -> pa.Array:
    """The chosen lists' values, in one array.

    `take` would join the chunks, and then move the values one by one. Seen as strings of bytes,
    the lists can be reordered as 16-byte views, and each is copied once and whole.
    """
    kind = lists.type.value_type
    if kind == pa.bool_():  # These are stored as bits.
        return _end_to_end(lists.cast(pa.large_list(pa.int8())), order, name).cast(kind)
    pieces = []
    for chunk in lists.chunks:
        for start in range(0, len(chunk), 2048):  # A view's offset has 32 bits.
            piece = chunk[start : start + 2048].cast(pa.large_list(kind))
            values, edges = piece.flatten(), piece.offsets.to_numpy()
            if values.null_count:
                raise ValueError(f"The column {name!r} holds a None among its tokens. Remove it.")
            buffers = (edges - edges[0]) * kind.byte_width, values.to_numpy().view(np.uint8)
            strings = pa.Array.from_buffers(
                pa.large_binary(), len(piece), [None, *map(pa.py_buffer, buffers)]
            )
            pieces.append(strings.cast(pa.binary_view()))
    # Arrow has no `take` for views, so they are reordered in their own new buffer.
    views = pa.concat_arrays(pieces * -(-len(order) // len(lists)))
    slots = np.frombuffer(views.buffers()[1], "V16", len(views))
    slots[: len(order)] = slots[order]
    _, ends, contents = views[: len(order)].cast(pa.large_binary()).buffers()
    size = int(np.frombuffer(ends, np.int64)[len(order)]) // kind.byte_width
    return pa.Array.from_buffers(kind, size, [None, contents])


def _group(values: pa.Array, edges: np.ndarray) -> pa.ChunkedArray:
    """One list from each edge to the next, without copying the values."""
    chunks, step = [], max(1, _TOKENS_PER_CHUNK // int(np.diff(edges).max()))
    for start in range(0, len(edges) - 1, step):
        part = edges[start : start + step + 1]
        offsets = pa.array(part - part[0], pa.int32())
        chunks.append(pa.ListArray.from_arrays(offsets, values[part[0] : part[-1]]))
    return pa.chunked_array(chunks)


def _lengths(
    table: pa.Table, per_token: list[str], chosen: np.ndarray | None, first: int
) -> np.ndarray:
    """Each example's length, once it is known that its columns agree and hold no padding."""
    if "seq_lengths" in table.column_names:
        raise ValueError("The data set has 'seq_lengths', so it is packed already.")
    if "input_ids" not in per_token:
        raise ValueError(
            f"There are no lists of 'input_ids' in {table.column_names}. Call `encode` first."
        )
    picked = slice(None) if chosen is None else chosen
    lengths = {
        name: pc.list_value_length(table[name]).fill_null(0).to_numpy()[picked]
        for name in per_token
    }
    for name, own in lengths.items():
        if len(wrong := np.flatnonzero(own != lengths["input_ids"])):
            raise ValueError(
                f"Row {first + wrong[0]} has {lengths['input_ids'][wrong[0]]} 'input_ids' and "
                f"{own[wrong[0]]} {name!r}. Remove a column that is not one value a token. An "
                "encoder-decoder's rows cannot be packed."
            )
    if "attention_mask" in per_token:
        masks = table["attention_mask"] if chosen is None else table["attention_mask"].take(chosen)
        hidden = np.flatnonzero(pc.list_flatten(masks).to_numpy() == 0)
        if len(hidden):
            row = first + np.searchsorted(lengths["input_ids"].cumsum(), hidden[0], side="right")
            raise ValueError(f"Row {row} is padded already. Tokenize without `padding`.")
    return lengths["input_ids"].astype(np.int64)


def _is_list_of_numbers(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and pa.types.is_primitive(kind.value_type)
