"""Finding a chat's answers among its ids alone. The tokenizer's offsets would cost a fifth more."""

from contextlib import suppress
from typing import NamedTuple

from course_utils.core.chats import Rendering
from course_utils.core.prompts import PromptFormat
from course_utils.core.tokenizing import Span


class Header(NamedTuple):
    """What asks for an answer, such as `<|im_start|>assistant` and a newline; and what ends one."""

    text: str
    ids: list[int]
    stop: str
    stop_id: int

    @classmethod
    def of(cls, format_: PromptFormat) -> "Header | None":
        """None if there is none, or if it swallows an answer's opening spaces, as Phi-3's may."""
        prompt, stop = format_.chat.sample_prompt(), format_.chat.stop_token
        text = format_.chat.header().lstrip()
        (tokens,) = format_.literal.tokens([prompt])
        ids = tokens.ids[tokens.index_at(len(prompt) - len(text)) :]
        added = format_.tokenizer.backend_tokenizer.get_added_tokens_decoder()
        if not ids or (ids[-1] in added and added[ids[-1]].rstrip):
            return None
        return cls(text, ids, stop, format_.tokenizer.convert_tokens_to_ids(stop))

    def answers(self, chat: Rendering, ids: list[int]) -> list[Span] | None:
        """Their tokens, or None unless the header is before each answer and nowhere else."""
        starts, at = [], -1
        with suppress(ValueError):
            while True:
                at = ids.index(self.ids[0], at + 1)
                if ids[at : at + len(self.ids)] == self.ids:
                    starts.append(at + len(self.ids))
        if not len(starts) == len(chat.answers) == chat.text.count(self.text):
            return None
        if ids.count(self.stop_id) != chat.text.count(self.stop):
            return None
        for start, end in chat.answers:
            ends_at_first_stop = chat.text.find(self.stop, start) + len(self.stop) == end
            if not (ends_at_first_stop and chat.text.endswith(self.text, 0, start)):
                return None
        return [(start, ids.index(self.stop_id, start) + 1) for start in starts]
