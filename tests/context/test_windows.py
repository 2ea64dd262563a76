import random
from random import Random

import pytest
from transformers import BertTokenizer

from course_utils import sliding_windows
from course_utils.context import truncate, truncate_text, window_bounds
from course_utils.context.truncation import fit_text
from course_utils.core import tokenizing
from tests.support import AWKWARD, shared_tokenizer

KINDS = ["gpt2", "bert", "t5"]  # Byte-level BPE, WordPiece, SentencePiece.


def texts(count, seed=0):
    generator, pieces = random.Random(seed), [*AWKWARD, " mill", " unbelievable", ".", "\n\n", " "]
    return ["".join(generator.choices(pieces, k=generator.randint(1, 30))) for _ in range(count)]


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("question", [None, "Where is it?"])
@pytest.mark.parametrize(("size", "overlap"), [(12, 0), (16, 5), (24, 3), (500, 100)])
def test_windows_are_the_tokenizers_own_and_cover_every_character(name, question, size, overlap):
    tokenizer, documents = shared_tokenizer(name), texts(40, size)
    windows = sliding_windows(documents, tokenizer, size, overlap, questions=question).to_list()
    theirs = tokenizer(
        *([documents] if question is None else [[question] * 40, documents]),
        truncation=True if question is None else "only_second",
        max_length=size,
        stride=overlap,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    assert [row["input_ids"] for row in windows] == theirs.input_ids
    assert [row["document"] for row in windows] == theirs.overflow_to_sample_mapping
    covered = [set() for _ in documents]
    for number, row in enumerate(windows):
        assert len(row["input_ids"]) <= size
        covered[row["document"]] |= set(range(row["start_char"], row["end_char"]))
        parts = zip(theirs.offset_mapping[number], theirs.sequence_ids(number), strict=True)
        spans = [span for span, part in parts if part == int(question is not None)]
        assert all(row["start_char"] <= a and b <= row["end_char"] for a, b in spans)
        assert row["start_char"] == 0 or row["start_char"] == spans[0][0]
    assert covered == [set(range(len(text))) for text in documents]


def test_bounds():
    assert window_bounds(9, 4, 1) == [(0, 4), (3, 7), (6, 9)]
    assert window_bounds(7, 4, 1) == [(0, 4), (3, 7)]
    assert window_bounds(2, 4, 3) == [(0, 2)]


@pytest.mark.parametrize(
    ("name", "spelled"), [("gpt2", "<|endoftext|>"), ("bert", "[SEP]"), ("t5", "</s>")]
)
def test_a_spelled_special_token_stays_text_and_moves_no_offset(name, spelled):
    tokenizer, text = shared_tokenizer(name), f"One {spelled} two {spelled} the mill"
    start = text.index("mill")
    (row,) = sliding_windows([text], tokenizer, 99, 0, answers=[(start, start + 4)])
    assert tokenizer.convert_tokens_to_ids(spelled) not in row["input_ids"][:-1]
    assert (
        tokenizer.decode(
            row["input_ids"][row["start_positions"] : row["end_positions"] + 1]
        ).strip()
        == "mill"
    )


@pytest.mark.parametrize("name", KINDS)
def test_a_span_is_labelled_only_where_all_of_it_fits(name):
    tokenizer, answer = shared_tokenizer(name), "the old stone mill"
    partial = 0
    for padding in range(20):
        text = "Far " + "and far " * padding + f"away stood {answer} by a river."
        span = text.index(answer), text.index(answer) + len(answer)
        for row in sliding_windows([text], tokenizer, 14, 2, questions="What?", answers=[span]):
            seen = text[row["start_char"] : row["end_char"]]
            if answer in seen:
                ids = row["input_ids"][row["start_positions"] : row["end_positions"] + 1]
                assert tokenizer.decode(ids).strip() == answer
            else:
                assert row["start_positions"] == row["end_positions"] == 0
                partial += "stone" in seen
    assert partial, "some windows held a part, which a check for any overlap would label"


def test_segment_ids_for_a_model_that_needs_them():
    tokenizer = BertTokenizer(shared_tokenizer("bert").get_vocab())
    (row,) = sliding_windows(["the mill"], tokenizer, 20, 0, questions="what ?")
    assert row["token_type_ids"] == tokenizer("what ?", "the mill").token_type_ids


@pytest.mark.parametrize("name", KINDS)
def test_an_empty_document_keeps_the_numbering(name):
    tokenizer = shared_tokenizer(name)
    assert list(sliding_windows(["a", "", " ", "b"], tokenizer, 8, 2)["document"]) == [0, 2, 3]
    assert len(sliding_windows([], tokenizer, 8, 2)) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overlap": 6}, "take 2 of size=8, which leaves 6.*overlap=6"),
        ({"overlap": -1}, "`overlap` must be a whole number"),
        ({"questions": "Where is the old mill?"}, "Question 0.*take 9 of size=8"),
        ({"questions": ["A?", "B?"]}, "2 `questions` for 1 texts"),
        ({"answers": [(4, 99)]}, r"\(4, 99\) holds no token"),
        ({"texts": ["a", None]}, "Item 1 of `texts`"),
    ],
)
def test_bad_input(options, message):
    defaults = {
        "texts": ["the mill"],
        "tokenizer": shared_tokenizer("bert"),
        "size": 8,
        "overlap": 0,
    }
    with pytest.raises(ValueError, match=message):
        sliding_windows(**defaults | options)


def test_truncating_ids():
    kept = [truncate([1, 2, 3, 4, 5], 3, keep) for keep in ("head", "tail", "both")]
    assert kept == [[1, 2, 3], [3, 4, 5], [1, 2, 5]]
    assert [truncate([1, 2], size, "tail") for size in (0, 9)] == [[], [1, 2]]


@pytest.mark.parametrize("name", KINDS)
def test_truncated_text_fits_and_splits_no_character(name):
    tokenizer = shared_tokenizer(name)
    for size, text in enumerate(texts(30), start=1):
        head, tail, both = (
            truncate_text(text, tokenizer, size, k) for k in ("head", "tail", "both")
        )
        assert text.startswith(head)
        assert text.endswith(tail)
        for cut in (head, tail, both):
            length = len(tokenizer.tokenize(cut))
            assert cut == text or size - 8 <= length
            assert length <= size


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_a_huge_text_in_pieces_gives_the_same_windows(name, monkeypatch):
    text = " ".join(Random(0).choices([*AWKWARD, "a word", "</s> <|endoftext|> [SEP]"], k=900))
    whole = sliding_windows([text, "Short."], shared_tokenizer(name), 16, 3)
    monkeypatch.setattr(tokenizing, "_LONGEST_PIECE", 400)
    assert len(tokenizing.LiteralTokenizer(shared_tokenizer(name))._pieces(text, 400)) > 10
    assert sliding_windows([text, "Short."], shared_tokenizer(name), 16, 3)[:] == whole[:]


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_a_head_is_the_same_whether_or_not_the_rest_is_tokenized(name):
    tokenizer, draw = shared_tokenizer(name), Random(0)
    literal = tokenizing.LiteralTokenizer(tokenizer)
    for pieces in ([*AWKWARD, "a word", "</s> [SEP]"], ["international understanding", "x"]):
        text = " ".join(draw.choices(pieces, k=60))
        for size in range(0, 150, 7):
            assert truncate_text(text, tokenizer, size) == fit_text(text, literal, size)


def test_sizes_and_places_out_of_range(base):
    assert truncate_text("a b c", base, 10**30) == "a b c"
    with pytest.raises(ValueError, match="holds no token"):
        sliding_windows(["a b c"], base, 8, 0, answers=[(-1, 2)])
    assert sliding_windows(["a b c"], base, 8, 0, answers=[(2.0, 3.0)])[0]["end_positions"] == 1
