"""`encode`: from a data set of examples to a data set of ids and labels."""

import uuid
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from datasets import Dataset, Features, IterableDataset, List, Value
from datasets.utils import tqdm
from transformers import PreTrainedTokenizerBase

from course_utils import __version__
from course_utils.context.truncation import Keep
from course_utils.core.arguments import require_choice, require_count
from course_utils.core.prompts import PromptFormat, is_for_encoder_decoder
from course_utils.core.rows import Row
from course_utils.examples.shapes import Example, find_shape
from course_utils.examples.tables import in_memory, without_collection
from course_utils.tokens.labelling import Labeller, LossOn, labeller_for
from course_utils.tokens.overflow import Fitter, Ledger, Overflow
from course_utils.tokens.shortening import Shortener

_FEATURES = Features({name: List(Value("int32")) for name in Row._fields})
# Counts travel as columns, since `map` may run in other processes or come from its cache.
_COUNTS = ("example", "looks_rendered", *Ledger.COLUMNS)
_SCHEMA = pa.schema(
    dict.fromkeys(Row._fields, pa.list_(pa.int32())) | dict.fromkeys(_COUNTS, pa.int64())
)
_BATCH_SIZE = 1000


def encode(
    dataset: Dataset | IterableDataset | Sequence[Example],
    tokenizer: PreTrainedTokenizerBase,
    max_length: int,
    overflow: Overflow = "error",
    *,
    keep: Keep | None = None,
    overlap: int | None = None,
    loss_on: LossOn = "answers",
    rendered: bool | None = None,
    encoder_decoder: bool | None = None,
    document_end: str | None = None,
    num_proc: int | None = None,
) -> Dataset | IterableDataset:
    """Give each example `input_ids` and unshifted `labels` that end in its real stop token.

    Args:
        dataset: Examples with `question` and `answer` (and perhaps `context`), `messages`,
            `prompt` and `completion`, or `text`. A stream gives a stream.
        tokenizer: A fast tokenizer. It needs no pad token and is left as it was.
        max_length: The most tokens in a row, special tokens included.
        overflow: What to do with a longer example: `"error"`, `"drop"`, `"truncate"` or
            `"window"`. Any loss gives one warning with the counts.
        keep: What `"truncate"` keeps: `"head"`, `"tail"` or `"both"`. By default, the head of a
            text or a context, and both ends of a prompt. An answer always keeps its head.
        overlap: The tokens that windows share. By default, a quarter of what the prompt leaves.
        loss_on: `"answers"` (completions, assistant turns, all of a text), `"last_answer"`, or
            `"everything"`.
        rendered: True if special tokens spelled in the data are meant as tokens, False if they
            are text. By default they are text, and plainly rendered data is refused.
        encoder_decoder: Whether labels are a sequence of their own. By default, True for a
            tokenizer that ends its inputs with EOS unasked, as T5's and BART's do.
        document_end: A token to put after each example, for a model whose documents end in
            another token than its turns do. It is a target only with `loss_on="everything"`.
        num_proc: Processes to use, as in `Dataset.map`.
    """
    require_choice("overflow", overflow, get_args(Overflow))
    require_choice("loss_on", loss_on, get_args(LossOn))
    require_choice("keep", keep, (None, *get_args(Keep)))
    require_count("max_length", max_length, 2)
    require_count("overlap", overlap or 0, 0)
    dataset = _as_dataset(dataset)
    is_stream = isinstance(dataset, IterableDataset)
    head = list(islice(dataset, _BATCH_SIZE)) if is_stream else []
    if not len(head if is_stream else dataset):
        raise ValueError("The data set is empty. Check the file, split or filter that made it.")
    columns = dataset.column_names or list(head[0])
    shape = find_shape(columns)

    if encoder_decoder is None:
        encoder_decoder = is_for_encoder_decoder(tokenizer)
    format_ = PromptFormat(
        tokenizer, encoder_decoder=encoder_decoder, rendered=rendered, document_end=document_end
    )
    labeller = labeller_for(format_, shape, loss_on)
    encoder = _BatchEncoder(
        labeller, Fitter(Shortener(labeller, int(max_length), keep, overlap), overflow)
    )
    if is_stream:
        _refuse_if_rendered([encoder.looks_rendered(example) for example in head])
        return dataset.map(
            _StreamEncoder(encoder),
            batched=True,
            batch_size=_BATCH_SIZE,
            with_indices=True,
            remove_columns=columns,
            features=_FEATURES,
        )
    if len(used := shape.columns(columns)) < len(columns):
        dataset = dataset.select_columns(used)
    return _encode_table(dataset, encoder, num_proc)


class _BatchEncoder:
    def __init__(self, labeller: Labeller, fitter: Fitter):
        self.labeller = labeller
        self.fitter = fitter
        self._columns = labeller.shape.required + labeller.shape.optional
        self.version = __version__  # Part of the key under which `datasets` caches the result.

    def __call__(self, batch: pa.Table, numbers: Sequence[int]) -> pa.Table:
        return self.table(batch.to_pylist(), numbers)

    def table(self, examples: list[Example], numbers: Sequence[int]) -> pa.Table:
        """Rows, with each example's counts on its first. A dropped example leaves an empty row."""
        given, parts = zip(numbers, examples, strict=True), []
        with without_collection(), closing(self.labeller.in_groups(examples, numbers)) as groups:
            for group in groups:
                records = []
                for rows, (number, example) in zip(group, given, strict=False):
                    fitted, counts = self.fitter(example, number, rows)
                    first, *others = fitted or [Row([], [])]
                    records.append((*first, number, int(self.looks_rendered(example)), *counts))
                    records += [(*row, -1, 0, *[0] * len(counts)) for row in others]
                parts.append(pa.record_batch(list(zip(*records, strict=True)), schema=_SCHEMA))
        return pa.Table.from_batches(parts)

    def looks_rendered(self, example: Example) -> bool:
        format_ = self.labeller.format
        if format_.rendered is not None:
            return False
        cells = [example.get(name) for name in self._columns]
        if isinstance(cells[0], list):
            cells = [turn.get("content") for turn in cells[0] if isinstance(turn, dict)]
        return any(map(format_.literal.looks_rendered, [x for x in cells if isinstance(x, str)]))


class _StreamEncoder:
    """A stream's totals are never known, so its one warning counts the first batch with a loss."""

    def __init__(self, encoder: _BatchEncoder):
        self.encoder = encoder
        self.has_warned = False

    def __call__(self, batch: Mapping[str, list[Any]], numbers: list[int]) -> dict[str, list[Any]]:
        examples: list[Example] = [{k: v[i] for k, v in batch.items()} for i in range(len(numbers))]
        columns = self.encoder.table(examples, numbers).to_pydict()
        loss = self.encoder.fitter.settle(Ledger(columns))
        if loss and not self.has_warned:
            self.has_warned = True
            warnings.warn(
                f"{loss} That counts rows {numbers[0]} to {numbers[-1]} of a stream; later rows "
                "are treated alike, with no further warning.",
                stacklevel=2,
            )
        return {name: [ids for ids in columns[name] if ids] for name in Row._fields}


def _encode_table(dataset: Dataset, encoder: _BatchEncoder, num_proc: int | None) -> Dataset:
    encoded, table = _in_batches(dataset, encoder, num_proc if (num_proc or 1) > 1 else None)
    counts = {name: table.column(name).to_numpy() for name in _COUNTS}
    _refuse_if_rendered(counts["looks_rendered"][counts["example"] >= 0])
    loss = encoder.fitter.settle(Ledger(counts))
    if counts["dropped"].all():
        raise ValueError(f"{loss} Nothing is left to train on: raise `max_length`.")
    if loss:
        warnings.warn(loss, stacklevel=3)
    return (
        encoded.select(np.flatnonzero(counts["dropped"] == 0))
        if counts["dropped"].any()
        else encoded
    )


def _in_batches(
    dataset: Dataset, encoder: _BatchEncoder, num_proc: int | None
) -> tuple[Dataset, pa.Table]:
    """The rows, and a table that has their counts too."""
    if not (dataset.cache_files or num_proc):  # `map` would only add 5 ms of bookkeeping.
        parts = []
        with tqdm(total=len(dataset), desc="Encoding", unit=" examples", delay=1) as bar:
            for number, batch in enumerate(dataset.iter(_BATCH_SIZE)):
                first = number * _BATCH_SIZE
                parts.append(encoder(batch, range(first, first + len(batch))))
                bar.update(len(batch))
        table = pa.concat_tables(parts)
        return in_memory(table.select(Row._fields)), table
    encoded = dataset.map(
        encoder,
        batched=True,
        batch_size=_BATCH_SIZE,
        with_indices=True,
        remove_columns=dataset.column_names,
        num_proc=num_proc,
        # Data in memory has no cache to look in, and hashing a tokenizer for it is slow.
        new_fingerprint=None if dataset.cache_files else uuid.uuid4().hex,
        desc="Encoding",
    )
    return encoded.with_format(None).remove_columns(list(_COUNTS)), encoded.data.table


def _refuse_if_rendered(flags: Any) -> None:
    if 2 * np.sum(flags) > len(flags):
        raise ValueError(
            f"{np.sum(flags)} of {len(flags)} rows, from row {np.argmax(flags)} on, spell the "
            "tokenizer's special tokens as a rendered template does. Pass `rendered=True` to "
            "read them as tokens, or `rendered=False` to train on them as ordinary text."
        )


def _as_dataset(dataset: Any) -> Dataset | IterableDataset:
    if isinstance(dataset, Dataset | IterableDataset):
        return dataset.with_format("arrow" if isinstance(dataset, Dataset) else None)
    if isinstance(dataset, Sequence) and all(isinstance(row, Mapping) for row in dataset):
        names = dict.fromkeys(name for row in dataset for name in row)
        used = find_shape(names).columns(names) if dataset else []
        try:
            table = pa.table({name: [row.get(name) for row in dataset] for name in used})
        except pa.ArrowException as error:
            raise ValueError(
                f"A column mixes types, or holds other things than text, lists and dictionaries "
                f"({error}). Convert it."
            ) from None
        return in_memory(table).with_format("arrow")
    raise TypeError(
        f"`dataset` must be a Dataset, a stream or a list of dictionaries, not "
        f"{type(dataset).__name__}. If it holds splits, pass one, such as `dataset['train']`."
    )
