"""Sliding a window over ids, labelled rows and documents."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import pyarrow as pa
from datasets import Dataset
from tqdm.auto import tqdm
from transformers import PreTrainedTokenizerBase

from course_utils.core.arguments import require_count
from course_utils.core.rows import IGNORE, Row
from course_utils.core.tokenizing import LiteralTokenizer, Span, Tokens, plain_settings
from course_utils.examples.tables import in_memory, without_collection

_TEXTS_AT_ONCE = 256


def window_bounds(length: int, size: int, overlap: int) -> list[Span]:
    """Where each window starts and ends: `(9, 4, 1)` gives `[(0, 4), (3, 7), (6, 9)]`."""
    require_count("size", size)
    require_count("overlap", overlap, 0)
    if overlap >= size:
        raise ValueError(
            f"An overlap of {overlap} leaves a window of {size} tokens no progress. Lower it."
        )
    starts = range(0, max(1, length - overlap), size - overlap)
    return [(start, min(start + size, length)) for start in starts]


def window_row(row: Row, size: int, overlap: int, prompt: int) -> list[Row]:
    """Windows that each repeat the row's first `prompt` tokens. Each target is in one only."""
    windows, done = [], 0
    for start, end in window_bounds(row.length - prompt, size - prompt, overlap):
        ids = row.input_ids[:prompt] + row.input_ids[prompt + start : prompt + end]
        new = row.labels[prompt + done : prompt + end]
        windows.append(Row(ids, [IGNORE] * (len(ids) - len(new)) + new))
        done = end
    return windows


class Windowed(NamedTuple):
    """One document: its tokens, where its windows lie in them, and what surrounds each window."""

    text: str
    tokens: Tokens
    bounds: list[Span]
    before: list[int]
    after: list[int]
    segment: int
    """The `token_type_ids` value of the document's tokens and of what follows them."""

    def inputs(self) -> dict[str, list[list[int]]]:
        """The model's inputs by name, each with a row for each window."""
        rows = [self.before + self.tokens.ids[a:b] + self.after for a, b in self.bounds]
        if not self.segment:
            return {"input_ids": rows}
        first = [0] * len(self.before)
        types = [first + [self.segment] * (len(ids) - len(first)) for ids in rows]
        return {"input_ids": rows, "token_type_ids": types}

    def characters(self) -> list[Span]:
        """Each window's span. Characters that have no token go to the window before them."""
        if len(self.bounds) == 1:
            return [(0, len(self.text))]
        starts = [self.tokens.span_of(start)[0] if start else 0 for start, _ in self.bounds]
        ends = [
            max(self.tokens.end_of(end - 1), following)
            for (_, end), following in zip(self.bounds, starts[1:], strict=False)
        ]
        return list(zip(starts, [*ends, len(self.text)], strict=False))

    def answer_positions(self, answer: Span | None) -> list[Span]:
        """Each window's first and last answer token, or (0, 0) unless it holds them all."""
        if answer is None:
            return [(0, 0)] * len(self.bounds)
        is_inside = 0 <= answer[0] < answer[1] <= len(self.text)
        first = self.tokens.index_at(int(answer[0])) if is_inside else 0
        end = self.tokens.index_from(answer[1])
        if not is_inside or first >= end:
            raise ValueError(
                f"The answer span {tuple(answer)} holds no token of the document that starts "
                f"{self.text[:30]!r}, of {len(self.text)} characters. Give (start, end) in it."
            )
        shift = len(self.before)
        return [
            (first - a + shift, end - 1 - a + shift) if a <= first and end <= b else (0, 0)
            for a, b in self.bounds
        ]


def cut_documents(
    texts: Iterable[str],
    tokenizer: PreTrainedTokenizerBase,
    size: int,
    overlap: int,
    questions: str | Iterable[str] | None = None,
) -> Iterator[Windowed]:
    require_count("size", size)
    require_count("overlap", overlap, 0)
    documents, literal = _strings(texts, "texts"), LiteralTokenizer(tokenizer)
    if isinstance(questions, str):
        questions = [questions] * len(documents)
    asked = [] if questions is None else _strings(questions, "questions", len(documents))
    opening, between, after, segment = _frame(tokenizer, has_question=questions is not None)
    befores = [opening + tokens.ids + between for tokens in literal.plain_tokens(asked)]
    befores = befores or [opening] * len(documents)
    for number, before in enumerate(befores):
        if (room := size - len(before) - len(after)) <= overlap:
            takers = f"Question {number} and the special tokens" if asked else "Special tokens"
            raise ValueError(
                f"{takers} take {size - room} of size={size}, which leaves {max(room, 0)} for "
                f"text. With overlap={overlap} the window makes no progress: raise `size` to at "
                f"least {size - room + overlap + 1}{', or lower `overlap`' * (room > 0)}."
            )

    pairs: Iterable[tuple[str, list[int]]] = zip(documents, befores, strict=True)
    if len(documents) > _TEXTS_AT_ONCE:  # With one batch, the bar would never move.
        pairs = tqdm(pairs, "Cutting", len(documents), False, delay=1)
    for batch in batched(pairs, _TEXTS_AT_ONCE, strict=False):
        distinct = list(dict.fromkeys(text for text, _ in batch))  # Questions share documents.
        tokenized = dict(zip(distinct, literal.plain_tokens(distinct), strict=True))
        for text, before in batch:
            tokens, room = tokenized[text], size - len(before) - len(after)
            bounds = window_bounds(len(tokens.ids), room, overlap) if text else []
            yield Windowed(text, tokens, bounds, before, after, segment)


@without_collection()
def sliding_windows(
    texts: Iterable[str],
    tokenizer: PreTrainedTokenizerBase,
    size: int,
    overlap: int,
    *,
    questions: str | Iterable[str] | None = None,
    answers: Sequence[Span | None] | None = None,
) -> Dataset:
    """Cut each text into windows of at most `size` tokens, special tokens and question included.

    Neighbours share `overlap` tokens of text. A row has `document`, `input_ids`, `start_char` and
    `end_char`, and `token_type_ids` if the model needs them. An empty text has no row.

    `questions` is one for all texts or one for each, and is repeated in every window. `answers`
    gives each text a (start, end) in characters or None, and adds `start_positions` and
    `end_positions`, which are 0 unless the whole answer is in the window.
    """
    texts = _strings(texts, "texts")
    if answers is not None and len(answers) != len(texts):
        raise ValueError(f"There are {len(answers)} `answers` for {len(texts)} texts.")
    names = ["document", "input_ids", "start_char", "end_char"]
    names += ["start_positions", "end_positions"] * (answers is not None)
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for number, document in enumerate(cut_documents(texts, tokenizer, size, overlap, questions)):
        columns["document"] += [number] * len(document.bounds)
        for name, rows in document.inputs().items():
            columns.setdefault(name, []).extend(rows)
        for start, end in document.characters():
            columns["start_char"].append(start)
            columns["end_char"].append(end)
        for first, last in document.answer_positions(answers[number]) if answers else ():
            columns["start_positions"].append(first)
            columns["end_positions"].append(last)
    arrays = {
        name: pa.array(values, pa.list_(pa.int32()) if name.endswith("_ids") else pa.int64())
        for name, values in columns.items()
    }
    return in_memory(pa.table(arrays))


def _strings(values: Iterable[str], name: str, count: int | None = None) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"`{name}` must be a list. For one, put it in brackets.")
    values = list(values)
    for number, value in enumerate(values):
        if not isinstance(value, str):
            raise ValueError(f"Item {number} of `{name}` is {value!r:.40}, not text.")
    if count is not None and len(values) != count:
        raise ValueError(f"There are {len(values)} `{name}` for {count} texts.")
    return values


def _frame(
    tokenizer: PreTrainedTokenizerBase, *, has_question: bool
) -> tuple[list[int], list[int], list[int], int]:
    """The special tokens before a question, between it and the text, and after; and the segment."""
    with plain_settings(tokenizer) as backend:
        probe = backend.encode("a", "b" if has_question else None)
    own = [place for place, added in enumerate(probe.special_tokens_mask) if not added]
    middle = [place for place in range(own[0], own[-1]) if place not in own]
    uses_segments = has_question and "token_type_ids" in tokenizer.model_input_names
    return (
        probe.ids[: own[0]],
        [probe.ids[place] for place in middle],
        probe.ids[own[-1] + 1 :],
        probe.type_ids[own[-1]] * uses_segments,
    )
