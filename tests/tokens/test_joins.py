"""A completion that is found by counting bytes starts where the tokenizer's offsets say."""

import random

import pytest
from tokenizers import AddedToken, normalizers, pre_tokenizers

from course_utils import encode
from course_utils.tokens.joins import ByteWidths
from tests.support import AWKWARD, graded, own_tokenizer

PIECES = [*AWKWARD, " ", "\n", "word", "s", "\x04", "e\u0301", "\u0958", "<|endoftext|>", " <né>"]
CHANGES = {
    "none": lambda _: None,
    "NFC": lambda own: setattr(own.backend_tokenizer, "normalizer", normalizers.NFC()),
    "a new token": lambda own: own.add_tokens(["<né>"]),
    "a token that swallows spaces": lambda own: own.add_tokens([AddedToken("<né>", lstrip=True)]),
}
UNCOUNTABLE = {
    "normalizer": normalizers.Lowercase(),
    "pre_tokenizer": pre_tokenizers.ByteLevel(add_prefix_space=True),
}


def counted_as_by_offsets(tokenizer, monkeypatch, rendered=False):
    """How many of 300 joins were found by counting. It fails if any label differs."""
    draw, found = random.Random(0), []

    def text():
        return "".join(draw.choices(PIECES, k=draw.randint(1, 3)))

    examples = [{"prompt": text(), "completion": text() + "."} for _ in range(300)]
    count = ByteWidths.index_at
    monkeypatch.setattr(ByteWidths, "index_at", lambda *x: found.append(count(*x)) or found[-1])
    ours = encode(examples, tokenizer, 999, rendered=rendered)
    monkeypatch.setattr(ByteWidths, "of", lambda _: None)
    assert ours[:] == encode(examples, tokenizer, 999, rendered=rendered)[:]
    return sum(index is not None for index in found)


@pytest.mark.parametrize("name", ["gpt2", "instruct"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("rendered", [False, True])
def test_awkward_joins(name, change, rendered, monkeypatch):
    tokenizer = own_tokenizer(name)
    CHANGES[change](tokenizer)
    assert counted_as_by_offsets(tokenizer, monkeypatch, rendered) > 100


@pytest.mark.parametrize("step", UNCOUNTABLE)
def test_a_tokenizer_that_changes_the_bytes_keeps_its_offsets(step, monkeypatch):
    tokenizer = own_tokenizer("gpt2")
    setattr(tokenizer.backend_tokenizer, step, UNCOUNTABLE[step])
    assert counted_as_by_offsets(tokenizer, monkeypatch) == 0


def test_a_token_that_is_also_a_byte_does_not_make_up_for_a_skipped_one():
    tokenizer = own_tokenizer("base")
    tokenizer.add_tokens(["é"])  # It takes the id of the first byte of 鱻.
    (row,) = encode([{"prompt": "鱻 Q:", "completion": " yes\x04"}], tokenizer, 99)
    assert graded(row, tokenizer) == [" yes<|endoftext|>"]


def test_trusting_the_count_would_move_a_join_after_a_skipped_byte(monkeypatch):
    def trusting(self, text, character, ids):
        before = len(text[:character].encode())
        return sum(sum(self[id_] for id_ in ids[: n + 1]) <= before for n in range(len(ids)))

    monkeypatch.setattr(ByteWidths, "index_at", trusting)
    with pytest.raises(AssertionError, match="labels"):
        counted_as_by_offsets(own_tokenizer("instruct"), monkeypatch, rendered=True)
