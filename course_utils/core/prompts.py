"""One prompt format for training and for generation, so that the two cannot drift apart."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from transformers import PreTrainedTokenizerBase

from course_utils.core.chats import ChatFormat, turn_end_token
from course_utils.core.tokenizing import LiteralTokenizer, added_ends
from course_utils.examples.shapes import (
    ExampleError,
    Message,
    chat_turns,
    from_json,
    question_turn,
    text_of,
)

Prompt = str | Mapping[str, Any] | Sequence[Any]


def is_for_encoder_decoder(tokenizer: PreTrainedTokenizerBase) -> bool:
    """T5's and BART's tokenizers end every input with EOS. A decoder's does so only if told to."""
    appends_eos = tokenizer.eos_token_id in added_ends(tokenizer)[1]
    return appends_eos and not tokenizer.init_kwargs.get("add_eos_token")


class PromptFormat:
    """How text becomes ids for one tokenizer. With `rendered`, markers in the text are tokens."""

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        *,
        encoder_decoder: bool,
        rendered: bool | None,
        document_end: str | None = None,
    ):
        self.tokenizer = tokenizer
        self.encoder_decoder = encoder_decoder
        self.rendered = rendered
        self.opening, closing = added_ends(tokenizer)
        # A decoder's EOS belongs after the answer, even if the tokenizer would add it here.
        self.closing = closing if encoder_decoder else []
        turn_end = turn_end_token(tokenizer)
        self.literal = LiteralTokenizer(tokenizer, [turn_end] if turn_end else [])
        self.document_end = (
            [tokenizer.backend_tokenizer.token_to_id(document_end)] if document_end else []
        )
        if None in self.document_end or (document_end and encoder_decoder):
            raise ValueError(
                f"`document_end` is {document_end!r}. It must be one token of a decoder's "
                "vocabulary; `add_token` adds one."
            )

    @cached_property
    def chat(self) -> ChatFormat:
        return ChatFormat(self.tokenizer, close_answers=not self.encoder_decoder)

    def protect(self, value: Any) -> Any:
        """Escape every string in a user's text, chat or tools."""
        if self.rendered:
            return value
        if isinstance(value, str):
            return self.literal.escape(value)
        if isinstance(value, dict):
            return {self.protect(key): self.protect(item) for key, item in value.items()}
        return [self.protect(item) for item in value] if isinstance(value, list) else value

    def protect_chat(self, messages: list[Message]) -> list[Message]:
        if not self.rendered:
            return [
                turn
                if len(turn) == 2 and not self.literal.spells_marker(turn["content"])
                else self.protect(turn)
                for turn in messages
            ]
        stop = self.chat.stop_token  # The format adds it, and once is enough.
        return [{**turn, "content": turn["content"].removesuffix(stop)} for turn in messages]

    def add_ends(self, ids: list[int], *, from_chat: bool = False) -> list[int]:
        """Add the tokenizer's BOS, and an encoder's EOS, unless the text has brought its own."""
        if from_chat and not self.chat.is_plain:
            return ids
        return with_ends(ids, self.opening, self.closing)

    def prompt_ids(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        rows, written = {}, {}
        for number, prompt in enumerate(prompts):
            if isinstance(prompt, list) and all(isinstance(id_, int) for id_ in prompt):
                rows[number] = prompt
                continue
            try:
                written[number] = self._write(prompt)
            except ExampleError as error:
                raise ValueError(f"Prompt {number}: {error}") from None
        tokenized = self.literal.tokens([text + follower for text, follower, _ in written.values()])
        for number, tokens in zip(written, tokenized, strict=True):
            text, follower, from_chat = written[number]
            ids = tokens.ids[: tokens.index_at(len(text))] if follower else tokens.ids
            rows[number] = self.add_ends(ids, from_chat=from_chat)
        return [rows[number] for number in range(len(prompts))]

    def _write(self, prompt: Prompt) -> tuple[str, str, bool]:
        """The prompt's text, a stand-in for what follows it, and whether a chat format wrote it."""
        if isinstance(prompt, str):
            is_rendered = self.rendered is None and self.literal.looks_rendered(prompt)
            return prompt if is_rendered else self.protect(prompt), "", False
        example = prompt if isinstance(prompt, Mapping) else {"messages": prompt}
        if "messages" in example:
            turns = chat_turns(example["messages"])
            if turns[-1]["role"] == "assistant":
                turns.pop()  # A held-out example: ask for its last answer.
        elif "question" in example:
            turns = [question_turn(example)]
        elif "prompt" in example:
            text = self.protect(text_of(example, "prompt", may_be_empty=True))
            # In training, the space of "Answer: " was part of the answer's first token.
            joins_answer = text[-1:].isspace() and not self.encoder_decoder
            return text, "x" * joins_answer, False
        else:
            raise ExampleError(
                f"it has the fields {list(example)}. Pass a string, a list of messages, or a "
                "dictionary with a 'question', 'messages' or a 'prompt'."
            )
        tools = self.protect(from_json(example.get("tools")))
        return self.chat.prompt(self.protect_chat(turns), tools), "", True


def with_ends(ids: list[int], opening: list[int], closing: list[int]) -> list[int]:
    if opening and ids[: len(opening)] != opening:
        ids = opening + ids
    if closing and ids[-len(closing) :] != closing:
        ids = ids + closing
    return ids
