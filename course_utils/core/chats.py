"""Rendering a chat, and finding the characters that the assistant wrote."""

from functools import partial
from typing import Any, NamedTuple

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from course_utils.core.forms import Form, find_form
from course_utils.core.rows import shared_length
from course_utils.examples.shapes import ExampleError, Message, answer_indices

PLAIN_TEMPLATE = (
    "{% for message in messages %}"
    "{% if not loop.first %}{{ '\\n' }}{% endif %}"
    "{% set role = message['role'] %}"
    "{% if role == 'user' %}Question{% elif role == 'assistant' %}Answer"
    "{% elif role == 'tool' %}Tool{% else %}Instructions{% endif %}: {{ message['content'] }}"
    "{% endfor %}"
    "{{ '\\nAnswer:' if add_generation_prompt else '' }}"
)
"""The format for a tokenizer with no chat template: `Question: ...`, a new line, `Answer: ...`."""

_MOST_FORMS = 512  # Each order of roles needs its own, and odd chats could make them without end.
_PROBE = "Qx7probe"
_ASK: Message = {"role": "user", "content": "Hello"}
_REPLY: Message = {"role": "assistant", "content": _PROBE}


class Rendering(NamedTuple):
    text: str
    answers: list[tuple[int, int]]
    """Character spans, each from the end of a prompt through the turn's stop token."""


def eos_token(tokenizer: PreTrainedTokenizerBase) -> str:
    token = tokenizer.eos_token
    if token is None or tokenizer.backend_tokenizer.token_to_id(token) is None:
        raise ValueError(
            f"The tokenizer has no EOS token in its vocabulary (`eos_token` is {token!r}), so "
            "nothing could end an answer. Use the tokenizer of a model that generates text, or "
            "add one with `course_utils.tokens.add_token(model, tokenizer, '<end>', role='eos')`."
        )
    return token


def turn_end_token(tokenizer: PreTrainedTokenizerBase) -> str | None:
    """The token with which the chat template closes an assistant's turn, if it has one."""
    if not tokenizer.chat_template:
        return None
    after_last, after_earlier = (
        tokenizer.apply_chat_template(chat, tokenize=False).rpartition(_PROBE)[2]
        for chat in ([_ASK, _REPLY], [_ASK, _REPLY, _ASK])
    )
    after_both = after_last[: shared_length(after_last, after_earlier)]
    if tokenizer.eos_token and tokenizer.eos_token in after_both:
        return eos_token(tokenizer)
    added = tokenizer.backend_tokenizer.get_added_tokens_decoder().values()
    closers = [
        token.content for token in added if token.content.strip() and token.content in after_last
    ]
    return min(closers, key=lambda token: (after_last.index(token), -len(token)), default=None)


class ChatFormat:
    """A tokenizer's chat template, or the plain format if it has none.

    Spans come from what the template does, so it needs no `{% generation %}` markers: an answer
    starts where the prompt for that turn ends.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, *, close_answers: bool = True):
        self.tokenizer = tokenizer
        self.is_plain = not tokenizer.chat_template
        turn_end = turn_end_token(tokenizer)
        self.stop_token = turn_end or eos_token(tokenizer)
        self._added_stop = self.stop_token if close_answers and turn_end is None else ""
        self._forms: dict[tuple[bool, tuple[str, ...]], Form | None] = {}
        # A tokenizer with its own way of applying templates may read the contents itself.
        self._may_use_forms = (
            type(tokenizer).apply_chat_template is PreTrainedTokenizerBase.apply_chat_template
        )

    def prompt(self, messages: list[Message], tools: Any = None) -> str:
        """The text that asks for the assistant's next turn."""
        if not messages:  # Templates refuse an empty chat, but one may open with a greeting.
            return self._render([_REPLY], tools).partition(_PROBE)[0].removesuffix(" ")
        return self._render(messages, tools, asks=True)

    def sample_prompt(self) -> str:
        return self.prompt([_ASK])

    def header(self) -> str:
        """What the template adds to a chat to ask for an answer."""
        prompt = self.sample_prompt()
        return prompt[shared_length(prompt, self._render([_ASK], None)) :]

    def whole(self, messages: list[Message], tools: Any = None) -> Rendering | None:
        """The chat as one text, or None if the template rewrites a turn once another follows."""
        text = self._render(messages, tools)
        answers, is_rewritten = [], False
        for index in answer_indices(messages):
            turn = self.turn(messages, index, tools, text if index == len(messages) - 1 else None)
            is_rewritten |= not text.startswith(turn.text[: turn.answers[0][1]])
            answers += turn.answers
        return None if is_rewritten else Rendering(text, answers)

    def turn(
        self, messages: list[Message], index: int, tools: Any = None, text: str | None = None
    ) -> Rendering:
        """The chat up to the assistant's turn at `index`, with that turn as the only answer."""
        prompt = self.prompt(messages[:index], tools)
        text = text or self._render(messages[: index + 1], tools)
        if not text.startswith(prompt):
            shared = shared_length(prompt, text)
            raise ExampleError(
                f"the chat template prompts for message {index} with {prompt[shared:]!r:.60} "
                f"but writes {text[shared:]!r:.60} there once it is answered, so training "
                f"would not match generation. {_ADVICE}"
            )
        return Rendering(
            text, [(len(prompt), self._answer_end(text, len(prompt), messages[index]))]
        )

    def _answer_end(self, text: str, start: int, message: Message) -> int:
        content = message["content"].strip()
        found = text.find(content, start)
        if found < 0 and "".join(content.split()) not in "".join(text[start:].split()):
            raise ExampleError(f"the chat template drops part of {content!r:.60}. {_ADVICE}")
        stop = text.find(self.stop_token, start if found < 0 else found + len(content))
        if stop < 0:
            raise ExampleError(
                f"the chat template does not end {text[start:]!r:.60} with its usual "
                f"{self.stop_token}. {_ADVICE}"
            )
        return stop + len(self.stop_token)

    def _render(self, messages: list[Message], tools: Any, *, asks: bool = False) -> str:
        contents = [
            turn["content"] + self._added_stop
            if self._added_stop and turn["role"] == "assistant"
            else turn["content"]
            for turn in messages
        ]
        has_no_other_fields = not tools and sum(map(len, messages)) == 2 * len(messages)
        form = (
            self._form(tuple(turn["role"] for turn in messages), asks)
            if has_no_other_fields
            else None
        )
        if form and (text := form.fill(contents)):
            return text
        if self.is_plain and (tools or any("tool_calls" in turn for turn in messages)):
            raise ExampleError("tool use needs a tokenizer that has a chat template. Load one.")
        turns = [{**turn, "content": own} for turn, own in zip(messages, contents, strict=True)]
        return self._apply_template(turns, tools, asks)

    def _form(self, roles: tuple[str, ...], asks: bool) -> Form | None:
        has_room = self._may_use_forms and len(self._forms) < _MOST_FORMS
        if has_room and (asks, roles) not in self._forms:
            given = {"add_generation_prompt": asks, "tools": None, "documents": None}
            self._forms[asks, roles] = find_form(
                PLAIN_TEMPLATE if self.is_plain else self.tokenizer.get_chat_template(),
                roles,
                self.tokenizer.special_tokens_map | given,
                partial(self._apply_template, tools=None, asks=asks),
            )
        return self._forms.get((asks, roles))

    def _apply_template(self, messages: list[Message], tools: Any, asks: bool) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                messages,
                tools=tools or None,
                chat_template=PLAIN_TEMPLATE if self.is_plain else None,
                add_generation_prompt=asks,
                tokenize=False,
            )
        except TemplateError as error:
            raise ExampleError(f"the chat template refuses this chat: {error}") from None


_ADVICE = (
    "Set `tokenizer.chat_template` to a template made for training, or write the rows out as "
    "'prompt' and 'completion' and pass `rendered=True`."
)
