import random

import pytest

from course_utils.core.tokenizing import LiteralTokenizer
from tests.support import AWKWARD, shared_tokenizer

PIECES = [*AWKWARD, " ", "\n\n", "\t", "word", "12", "<|im_end|>", "\x04", "\ufffd", "e\u0301"]


@pytest.mark.parametrize("name", ["gpt2", "instruct", "t5", "bert"])
def test_places_are_the_tokenizers_own_offsets(name):
    tokenizer, draw = shared_tokenizer(name), random.Random(0)
    texts = ["".join(draw.choices(PIECES, k=draw.randint(0, 6))) for _ in range(300)]
    groups = LiteralTokenizer(tokenizer).tokens_meanwhile([texts[:99], texts[99:]], offsets=True)
    ours = [tokens for group in groups for tokens in group]
    theirs = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)
    assert [tokens.ids for tokens in ours] == theirs.input_ids
    assert [list(map(t.span_of, range(len(t.ids)))) for t in ours] == theirs.offset_mapping
    for text, tokens, spans in zip(texts, ours, theirs.offset_mapping, strict=True):
        places = range(len(text) + 2)
        assert list(map(tokens.index_at, places)) == [
            next((i for i, (_, end) in enumerate(spans) if end > at), len(spans)) for at in places
        ]
