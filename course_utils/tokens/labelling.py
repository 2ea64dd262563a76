"""Giving each example its ids and labels, before any question of length."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import batched
from typing import Any, Literal, NamedTuple

from course_utils.core.chats import Rendering, eos_token
from course_utils.core.prompts import PromptFormat, with_ends
from course_utils.core.rows import IGNORE, Row
from course_utils.core.tokenizing import BREAK, Span, Tokens, added_ends
from course_utils.examples.shapes import (
    COMPLETION,
    TEXT,
    Example,
    ExampleError,
    Message,
    Shape,
    answer_indices,
    answered_chat,
    from_json,
    text_of,
)
from course_utils.tokens.headers import Header
from course_utils.tokens.joins import ByteWidths

LossOn = Literal["answers", "last_answer", "everything"]
_GROUP = 48  # Examples. A core idles during the first group and the last, so they are small.


class Labeller:
    """Turns examples of one shape into rows. An example is one row, unless its turns need more."""

    def __init__(self, format_: PromptFormat, shape: Shape, loss_on: LossOn):
        self.format = format_
        self.shape = shape
        self.loss_on = loss_on
        tokenizer = format_.tokenizer
        stop = eos_token(tokenizer) if shape in (COMPLETION, TEXT) else format_.chat.stop_token
        self.stop_id: int = tokenizer.convert_tokens_to_ids(stop)

    def __call__(self, examples: Sequence[Example], numbers: Sequence[int]) -> list[list[Row]]:
        return [rows for group in self.in_groups(examples, numbers) for rows in group]

    def in_groups(
        self, examples: Sequence[Example], numbers: Sequence[int]
    ) -> Generator[list[list[Row]]]:
        """The tokenizer works on later groups while the caller works on earlier ones."""
        drafts: list[list[Any]] = []

        def texts() -> Iterator[list[str]]:
            pairs = zip(numbers, examples, strict=True)
            for group in batched(pairs, _GROUP, strict=False):
                drafts.append([self._numbered_draft(*pair) for pair in group])
                yield self._texts(drafts[-1])

        tokenized = self.format.literal.tokens_meanwhile(texts(), offsets=self._needs_offsets)
        with closing(tokenized):
            for group, tokens in enumerate(tokenized):
                yield self._label(drafts[group], tokens)

    def one(self, example: Example) -> list[Row]:
        drafts = [self._draft(example)]
        tokens = self.format.literal.tokens(self._texts(drafts), offsets=self._needs_offsets)
        return self._label(drafts, tokens)[0]

    @property
    def _needs_offsets(self) -> bool:
        return False

    def _numbered_draft(self, number: int, example: Example) -> Any:
        try:
            return self._draft(example)
        except ExampleError as error:
            raise ValueError(f"Row {number}: {error}") from None

    def _draft(self, example: Example) -> Any:
        """Check one example and write out its text."""
        raise NotImplementedError

    def _texts(self, drafts: list[Any]) -> list[str]:
        """What must be tokenized for these drafts."""
        raise NotImplementedError

    def _label(self, drafts: list[Any], tokenized: list[Tokens]) -> list[list[Row]]:
        raise NotImplementedError

    def _read_chat(self, example: Example) -> tuple[list[Message], Any]:
        messages = self.format.protect_chat(answered_chat(example, self.shape))
        return messages, self.format.protect(from_json(example.get("tools")))

    def graded_answers(self, messages: list[Message]) -> list[int]:
        indices = answer_indices(messages)
        return indices if self.loss_on == "answers" else indices[-1:]

    def _row(self, ids: list[int], spans: Sequence[tuple[int, int]], *, from_chat: bool) -> Row:
        framed = self.format.add_ends(ids, from_chat=from_chat)
        shift = len(framed) - len(ids)
        framed = with_ends(framed, [], self.format.document_end)
        if self.loss_on == "everything":
            return Row(framed, framed)
        labels = [IGNORE] * len(framed)
        for start, end in spans:
            labels[start + shift : end + shift] = ids[start:end]
        return Row(framed, labels)


class TextLabeller(Labeller):
    """`text`, or `prompt` and `completion` joined as written, followed by EOS."""

    def _draft(self, example: Example) -> tuple[str, int]:
        if self.shape == TEXT:
            prompt, answer = "", text_of(example, "text")
        else:
            prompt = text_of(example, "prompt", may_be_empty=True)
            answer = text_of(example, "completion")
        if self.format.rendered:
            return prompt + answer, len(prompt)
        return self.format.literal.escape_with_index(prompt + answer, len(prompt))

    def _texts(self, drafts: list[tuple[str, int]]) -> list[str]:
        return [text for text, _ in drafts]

    def _label(self, drafts: list[tuple[str, int]], tokenized: list[Tokens]) -> list[list[Row]]:
        rows = []
        for (text, join), tokens in zip(drafts, tokenized, strict=True):
            # A token that straddles the join holds part of the answer, so it is supervised.
            start, ids = self._index_at(text, join, tokens) if join else 0, tokens.ids
            if not (self.format.rendered and text.rstrip().endswith(self._stop_tokens)):
                ids = [*ids, self.stop_id]
            rows.append([self._row(ids, [(start, len(ids))], from_chat=False)])
        return rows

    @property
    def _needs_offsets(self) -> bool:
        return self.shape != TEXT and self._widths is None

    @cached_property
    def _widths(self) -> ByteWidths | None:
        return ByteWidths.of(self.format.literal)

    def _index_at(self, text: str, character: int, tokens: Tokens) -> int:
        if self._widths is not None:
            if (index := self._widths.index_at(text, character, tokens.ids)) is not None:
                return index
            (tokens,) = self.format.literal.tokens([text])
        return tokens.index_at(character)

    @cached_property
    def _stop_tokens(self) -> tuple[str, str]:
        return eos_token(self.format.tokenizer), self.format.chat.stop_token


class _ChatDraft(NamedTuple):
    messages: list[Message]
    tools: Any
    whole: Rendering | None


class ChatLabeller(Labeller):
    """`messages`, or `question` and `answer`, in the chat format."""

    def _draft(self, example: Example) -> _ChatDraft:
        messages, tools = self._read_chat(example)
        if self.loss_on == "last_answer":
            last = self.format.chat.turn(messages, answer_indices(messages)[-1], tools)
            return _ChatDraft(messages, tools, last)
        return _ChatDraft(messages, tools, self.format.chat.whole(messages, tools))

    def _texts(self, drafts: list[_ChatDraft]) -> list[str]:
        return [draft.whole.text if draft.whole else "" for draft in drafts]

    def _label(self, drafts: list[_ChatDraft], tokenized: list[Tokens]) -> list[list[Row]]:
        rows = []
        for draft, tokens in zip(drafts, tokenized, strict=True):
            spans = draft.whole and self._graded(draft.whole, tokens)
            if spans:
                rows.append([self._row(tokens.ids, spans, from_chat=True)])
            else:
                rows.append(list(self._row_per_turn(draft)))
        return rows

    @property
    def _needs_offsets(self) -> bool:
        return self._header is None

    @cached_property
    def _header(self) -> Header | None:
        return None if self.loss_on == "last_answer" else Header.of(self.format)

    def _graded(self, chat: Rendering, tokens: Tokens) -> list[Span] | None:
        """The tokens to grade. None if, say, an answer's newline merges with the prompt's last."""
        if self.loss_on == "everything":
            return [(0, len(tokens.ids))]
        if self._header:
            if spans := self._header.answers(chat, tokens.ids):
                return spans
            (tokens,) = self.format.literal.tokens([chat.text])
        spans = _token_spans(chat, tokens)
        prompts_end_as_alone = all(
            first
            and tokens.ids[first - 1] == self._prompt_end
            and tokens.end_of(first - 1) == start
            for (start, _), (first, _) in zip(chat.answers, spans, strict=True)
        )
        return spans if prompts_end_as_alone else None

    @cached_property
    def _prompt_end(self) -> int:
        return self.format.literal.ids([self.format.chat.sample_prompt()])[0][-1]

    def _row_per_turn(self, draft: _ChatDraft) -> Iterator[Row]:
        """Each answer after exactly the prompt that generation will give it."""
        for index in self.graded_answers(draft.messages):
            text, [(start, end)] = self.format.chat.turn(draft.messages, index, draft.tools)
            turn = Rendering(text[:start] + BREAK + text[start:], [(start, end + len(BREAK))])
            (tokens,) = self.format.literal.tokens([turn.text])
            yield self._row(tokens.ids, _token_spans(turn, tokens), from_chat=True)


def _token_spans(chat: Rendering, tokens: Tokens) -> list[tuple[int, int]]:
    return [(tokens.index_at(start), tokens.index_at(end - 1) + 1) for start, end in chat.answers]


class EncoderDecoderLabeller(Labeller):
    """The prompt for the encoder and the answer as labels, in one row for each answer."""

    def __init__(self, format_: PromptFormat, shape: Shape, loss_on: LossOn):
        if shape == TEXT or loss_on == "everything":
            raise ValueError(
                "An encoder-decoder model reads a prompt and is graded on an answer, so it cannot "
                "train on a whole text. Give it 'prompt' and 'completion', 'question' and "
                "'answer', or 'messages'. For a decoder, pass `encoder_decoder=False`."
            )
        super().__init__(format_, shape, loss_on)
        opening, ending = added_ends(format_.tokenizer, target=True)
        self._target_ends = opening, ending or [self.stop_id]

    def _draft(self, example: Example) -> list[tuple[str, str]]:
        if self.shape == COMPLETION:
            prompt = text_of(example, "prompt", may_be_empty=True)
            return [
                (self.format.protect(prompt), self.format.protect(text_of(example, "completion")))
            ]
        messages, tools = self._read_chat(example)
        return [
            (self.format.chat.prompt(messages[:index], tools), messages[index]["content"])
            for index in self.graded_answers(messages)
        ]

    def _texts(self, drafts: list[list[tuple[str, str]]]) -> list[str]:
        return [text for pairs in drafts for pair in pairs for text in pair]

    def _label(
        self, drafts: list[list[tuple[str, str]]], tokenized: list[Tokens]
    ) -> list[list[Row]]:
        ids = (tokens.ids for tokens in tokenized)
        from_chat = self.shape != COMPLETION
        return [
            [
                Row(
                    self.format.add_ends(next(ids), from_chat=from_chat),
                    with_ends(next(ids), *self._target_ends),
                )
                for _ in pairs
            ]
            for pairs in drafts
        ]


def labeller_for(format_: PromptFormat, shape: Shape, loss_on: LossOn) -> Labeller:
    if format_.encoder_decoder:
        return EncoderDecoderLabeller(format_, shape, loss_on)
    kind = TextLabeller if shape in (COMPLETION, TEXT) else ChatLabeller
    return kind(format_, shape, loss_on)
