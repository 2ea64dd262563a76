"""`encode` and `sliding_windows` beside the bare tokenizer, for each shape and kind of tokenizer.

The tokenizer is handed finished text, so it pays for no template, labels, checks or `Dataset`.
Where it can cut the windows or apply the template itself, it is also timed doing that.
"""

from functools import partial
from typing import Any

from datasets import Dataset
from transformers import AutoTokenizer

from benchmarks import public_data
from benchmarks.timing import race
from course_utils import encode, sliding_windows
from course_utils.core.chats import PLAIN_TEMPLATE
from course_utils.examples.shapes import answered_chat, find_shape

TOKENIZERS = {
    "BPE": "distilbert/distilgpt2",
    "BPE with a chat template": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Unigram": "google/flan-t5-small",
    "WordPiece": "distilbert/distilbert-base-cased-distilled-squad",
}


def shapes() -> dict[str, public_data.Rows]:
    paragraphs = [line for line in public_data.wikitext().splitlines() if len(line) > 200]
    return {
        "text": [{"text": text} for text in paragraphs] * 3,
        "prompt and completion": public_data.dolly_completions()[-6000:],
        "question and answer": public_data.dolly()[-6000:],
        "messages": public_data.oasst() * 2,
    }


def finished_texts(rows: Any, tokenizer: Any, is_seq2seq: bool) -> list[str]:
    """The very text that `encode` tokenized."""
    columns = ("input_ids", "labels") if is_seq2seq else ("input_ids",)
    return [text for name in columns for text in tokenizer.batch_decode(list(rows[name]))]


def main() -> None:
    every, articles = shapes(), [row["text"] for row in public_data.wikitext_articles()]
    for kind, name in TOKENIZERS.items():
        tokenizer = AutoTokenizer.from_pretrained(name)
        for label, some in (("1 article", articles[:1]), (f"{len(articles)} articles", articles)):
            ours = partial(sliding_windows, some, tokenizer, 384, 128)
            race(f"sliding_windows, {kind}, {label}", ours, partial(tokenizer, some), rounds=5)
            overflow = {"max_length": 384, "stride": 128, "return_overflowing_tokens": True}
            cut = partial(tokenizer, some, truncation=True, **overflow)
            race("  beside its own overflow", ours, cut, rounds=5)
        tokenizer.eos_token = tokenizer.eos_token or tokenizer.sep_token
        is_seq2seq = kind == "Unigram"
        for shape, rows in every.items():
            for some in () if is_seq2seq and shape == "text" else (rows[:200], rows):
                given = Dataset.from_list(some), tokenizer, 100_000
                ours = partial(encode, *given, encoder_decoder=is_seq2seq)
                bare = partial(tokenizer, finished_texts(ours(), tokenizer, is_seq2seq))
                rounds = 7 if len(some) <= 200 else 2
                race(f"encode, {kind}, {shape}, {len(some):,}", ours, bare, rounds)
                if shape in ("question and answer", "messages") and not is_seq2seq:
                    chats = [answered_chat(row, find_shape(row)) for row in some]
                    template = tokenizer.chat_template or PLAIN_TEMPLATE
                    apply = partial(tokenizer.apply_chat_template, chats, chat_template=template)
                    race("  beside apply_chat_template", ours, apply, rounds)
