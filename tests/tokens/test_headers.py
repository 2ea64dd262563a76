"""Answers that are found by their header are those that the tokenizer's offsets give."""

import random

import pytest
from tokenizers import AddedToken

from course_utils import encode
from course_utils.tokens.headers import Header
from tests.support import AWKWARD, chat, graded, own_tokenizer

HEADERS = ["\nAnswer:", "Answer :", "Answer:)", "Ａnswer:", "<|im_start|>assistant\n"]
PIECES = [*AWKWARD, *HEADERS, "\n", " ", "word", ":", "<|im_end|>", "<|endoftext|>", "</s>"]


def assert_as_by_offsets(name, monkeypatch, rendered=False):
    tokenizer, draw, found = own_tokenizer(name), random.Random(0), []
    tokenizer.eos_token = tokenizer.eos_token or tokenizer.sep_token

    def text():
        return "".join(draw.choices(PIECES, k=draw.randint(0, 2))) + draw.choice(["A", "b.", "c\n"])

    chats = [chat(*(text() for _ in range(draw.randint(2, 4)))) for _ in range(150)]
    settings = {"rendered": rendered, "encoder_decoder": False}
    search = Header.answers
    monkeypatch.setattr(Header, "answers", lambda *x: found.append(search(*x)) or found[-1])
    ours = encode(chats, tokenizer, 999, **settings)
    monkeypatch.setattr(Header, "of", lambda _: None)
    assert ours[:] == encode(chats, tokenizer, 999, **settings)[:]
    assert 30 < sum(map(bool, found)) < 150


@pytest.mark.parametrize("name", ["gpt2", "instruct", "t5", "bert"])
@pytest.mark.parametrize("rendered", [False, True])
def test_awkward_chats(name, rendered, monkeypatch):
    assert_as_by_offsets(name, monkeypatch, rendered)


def test_trusting_every_header_would_grade_a_users_words(monkeypatch):
    def trusting(self, _, ids):
        size = len(self.ids)
        starts = [at + size for at in range(len(ids)) if ids[at : at + size] == self.ids]
        return [(at, ids.index(self.stop_id, at) + 1) for at in starts if self.stop_id in ids[at:]]

    monkeypatch.setattr(Header, "answers", trusting)
    with pytest.raises(AssertionError, match="labels"):
        assert_as_by_offsets("gpt2", monkeypatch)


def test_a_header_that_swallows_spaces_leaves_an_answer_its_indent():
    template = (
        "{% for m in messages %}<{{ m.role }}>\n{{ m.content }}<|im_end|>{% endfor %}"
        "{{ '<assistant>\n' if add_generation_prompt else '' }}"
    )
    tokenizer = own_tokenizer("instruct", chat_template=template)
    tokenizer.add_tokens([AddedToken("<assistant>", rstrip=True, special=True)])
    (row,) = encode([chat("Go on", "    return x")], tokenizer, 99)
    assert graded(row, tokenizer) == ["    return x<|im_end|>"]
