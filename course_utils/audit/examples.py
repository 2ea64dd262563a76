"""Checking examples before there is a model: what is wrong with them, and what cap suits them."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from course_utils.audit.example_report import Advice, ExampleReport, Remark
from course_utils.audit.report import Severity
from course_utils.context import length_report
from course_utils.core.arguments import require_count
from course_utils.core.prompts import PromptFormat, is_for_encoder_decoder
from course_utils.core.rows import IGNORE, Row
from course_utils.examples.files import ExampleFile
from course_utils.examples.shapes import TEXT, ExampleError, find_shape
from course_utils.examples.sources import prompt_groups
from course_utils.packing import plan_packs
from course_utils.schedule.passes import Pass
from course_utils.tokens.encoding import encode
from course_utils.tokens.labelling import Labeller, labeller_for

_CAPS = (128, 256, 512, 1024, 2048)  # A longer row is more than a free GPU can usually train on.
_DAMAGED = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ufffd]|Ã[\xa0-\xbf]|â€")


class _Measured(NamedTuple):
    number: int
    rows: list[Row]
    length: int
    answer: int


def check_examples(
    examples: Dataset | ExampleFile,
    tokenizer: PreTrainedTokenizerBase,
    *,
    limit: int | None = None,
    max_length: int | None = None,
    batch_size: int = 16,
    epochs: float = 3,
) -> ExampleReport:
    """Report on examples with no model: their faults by row, their lengths, and a cap for them.

    `limit` is the model's, `max_length` a cap of your own, and `batch_size` counts examples.
    """
    require_count("batch_size", batch_size)
    if not 0 < epochs < math.inf:
        raise ValueError(f"`epochs` must be a number above 0, not {epochs!r}.")
    file = examples
    if not isinstance(file, ExampleFile):
        file = ExampleFile(examples, range(len(examples)), "row", [])
    if max_length is not None:
        require_count("max_length", max_length, 2)
        if limit and max_length > limit:
            raise ValueError(f"`max_length` is {max_length}, and the model takes {limit} tokens.")
    data, is_seq2seq = file.examples, is_for_encoder_decoder(tokenizer)
    format_ = PromptFormat(tokenizer, encoder_decoder=is_seq2seq, rendered=None)
    labeller = labeller_for(format_, find_shape(data.column_names), "answers")
    records = data.select_columns(labeller.shape.columns(data.column_names)).to_list()
    found = defaultdict[tuple[Severity, str], list[int]](list)
    measured = list(_measure(records, labeller, found))
    for severity, message, rows in _text_faults(records, data, measured, format_):
        found[severity, message] += rows

    figures: dict[str, Any] = {}
    if measured:
        cap = max_length or _cap_for([x.length for x in measured], limit)
        long = [x for x in measured if x.length > cap]
        for x in long:
            part = "answer" if x.answer >= x.length - x.answer else "question"
            part = "text" if labeller.shape == TEXT else part
            found["warning", f"Over {cap} tokens, with a long {part}."].append(x.number)
        advice, shortened = _advise(data, long, len(measured), cap, tokenizer, is_seq2seq)
        lengths = [row.length for x in measured if x.length <= cap for row in x.rows] + shortened
        figures = {"advice": advice, **_describe(measured, tokenizer, is_seq2seq)}
        if lengths:
            figures["plan"] = _plan(lengths, batch_size, epochs)
            figures["packing"] = None if is_seq2seq else _packing(lengths, cap, batch_size)
    remarks = [
        Remark(severity, message, rows, [file.places[row] for row in rows])
        for (severity, message), rows in sorted(
            found.items(), key=lambda item: item[0][0] != "error"
        )
        if rows
    ]
    return ExampleReport(len(data), data.column_names, file.unused, file.unit, remarks, **figures)


def _measure(records: list[Any], labeller: Labeller, found: Any) -> Iterator[_Measured]:
    for start in range(0, len(records), 256):
        numbers = range(start, min(start + 256, len(records)))
        try:
            labelled = dict(
                zip(numbers, labeller(records[start : numbers.stop], numbers), strict=True)
            )
        except ValueError:  # Find every bad row, and not only the first.
            labelled = {}
            for number in numbers:
                try:
                    labelled[number] = labeller.one(records[number])
                except ExampleError as error:
                    found["error", str(error)[:1].upper() + str(error)[1:]].append(number)
        for number, rows in labelled.items():
            longest = max(rows, key=lambda row: row.length)
            yield _Measured(number, rows, longest.length, longest.targets)


def _text_faults(
    records: list[Any], data: Dataset, measured: list[_Measured], format_: PromptFormat
) -> Iterator[tuple[Severity, str, list[int]]]:
    texts = [list(_strings(record)) for record in records]
    firsts: dict[tuple[str, ...], int] = {}
    copies = [n for n, own in enumerate(texts) if firsts.setdefault(tuple(own), n) != n]
    yield "warning", "An exact copy of an earlier example.", copies
    repeats = {row for group in prompt_groups(data) for row in group[1:]} - set(copies)
    yield "info", "Opens with the same prompt as an earlier example.", sorted(repeats)
    damaged = [n for n, own in enumerate(texts) if any(map(_DAMAGED.search, own))]
    yield "warning", "Holds control characters, or text in a wrong encoding.", damaged
    rendered = [n for n, own in enumerate(texts) if any(map(format_.literal.looks_rendered, own))]
    severity: Severity = "error" if 2 * len(rendered) > len(texts) else "info"
    yield severity, "Spells special tokens as a template does. Give the bare text.", rendered
    unknown = format_.tokenizer.unk_token_id
    if unknown is not None and format_.tokenizer.unk_token not in (
        format_.tokenizer.eos_token,
        format_.tokenizer.bos_token,
    ):
        rows = [
            x.number for x in measured if any(unknown in (*r.input_ids, *r.labels) for r in x.rows)
        ]
        yield "warning", "Has characters that this tokenizer cannot write.", rows


def _strings(record: Any) -> Iterator[str]:
    for value in record.values():
        for part in [turn.get("content") for turn in value] if isinstance(value, list) else [value]:
            yield part if isinstance(part, str) else ""


def _plan(lengths: list[int], batch_size: int, epochs: float) -> dict[str, float]:
    """Not by `plan_run`: making `TrainingArguments` would reset a live trainer's accelerator."""
    in_an_epoch = math.ceil(len(lengths) / batch_size)
    updates = math.ceil(epochs * in_an_epoch)
    seen = Pass(batch_size, in_an_epoch, in_an_epoch, len(lengths)).examples_in(updates)
    return {
        "total_updates": updates,
        "examples_per_update": batch_size,
        "tokens_per_update": sum(lengths) * seen / len(lengths) / updates,
        "examples_seen": seen,
        "passes": seen / len(lengths),
    }


def _cap_for(lengths: list[int], limit: int | None) -> int:
    """The smallest that leaves 99 in 100 whole."""
    wanted = np.percentile(lengths, 99, method="inverted_cdf")
    return min(next((cap for cap in _CAPS if cap >= wanted), _CAPS[-1]), limit or _CAPS[-1])


def _advise(
    data: Dataset, long: list[_Measured], total: int, cap: int, tokenizer: Any, is_seq2seq: bool
) -> tuple[Advice, list[int]]:
    """The policy that loses least, and the lengths of the rows that it makes of the long ones.

    Cutting a prompt may cut what its answer rests on, so a few such examples are better dropped.
    """
    if not long:
        return Advice(cap, "error", 0, 0, 0), []
    whole = length_report(
        (row._asdict() for x in long for row in x.rows), encoder_decoder=is_seq2seq
    )
    policies: list[Any] = ["window"] * all(x.length - x.answer <= cap // 2 for x in long)
    for policy in policies + ["truncate"] * (len(long) > total / 20):
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            chosen = data.select([x.number for x in long])
            kept = length_report(
                encode(chosen, tokenizer, cap, policy, rendered=False), encoder_decoder=is_seq2seq
            )
            lost = max(0, int(whole.lengths.sum() - kept.lengths.sum()))
            lengths = np.maximum(kept.lengths, kept.label_lengths).tolist()
            return Advice(cap, policy, len(long), lost, whole.targets - kept.targets), lengths
    return Advice(cap, "drop", len(long), int(whole.lengths.sum()), whole.targets), []


def _describe(measured: list[_Measured], tokenizer: Any, is_seq2seq: bool) -> dict[str, Any]:
    parts = {
        "whole": [x.length for x in measured],
        "question": [len(x.rows[-1].input_ids) - x.answer * (not is_seq2seq) for x in measured],
        "answer": [x.answer for x in measured],
    }
    shares = {"median": 50, "90%": 90, "99%": 99, "longest": 100}
    first = measured[0].rows[0]
    return {
        "lengths": {
            part: {k: int(np.percentile(own, v, method="inverted_cdf")) for k, v in shares.items()}
            for part, own in parts.items()
        },
        "first_example": {
            "reads": tokenizer.decode(first.input_ids),
            "learns": tokenizer.decode([label for label in first.labels if label != IGNORE]),
        },
    }


def _packing(lengths: Sequence[int], cap: int, batch_size: int) -> dict[str, float]:
    shuffled, rows = np.random.default_rng(0).permutation(lengths), plan_packs(lengths, cap)
    batches = np.split(shuffled, range(batch_size, len(shuffled), batch_size))
    return {
        "rows": int(rows.max()) + 1,
        "padded_fill": float(sum(lengths) / sum(len(batch) * batch.max() for batch in batches)),
        "packed_fill": float(sum(lengths) / ((rows.max() + 1) * cap)),
    }
