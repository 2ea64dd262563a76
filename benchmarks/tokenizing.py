"""`encode` and `sliding_windows` beside the bare tokenizer, for each shape and kind of tokenizer.

The tokenizer is handed finished text, so it pays for no template, labels, checks or `Dataset`.
It is also timed cutting the windows itself.
"""

from functools import partial
from typing import Any

from datasets import Dataset
from transformers import AutoTokenizer

from benchmarks import public_data
from benchmarks.timing import race
from course_utils import encode, sliding_windows

TOKENIZERS = {
    "BPE": "distilbert/distilgpt2",
    "BPE with a chat template": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "Unigram": "google/flan-t5-small",
    "WordPiece": "distilbert/distilbert-base-cased-distilled-squad",
}
# What goes around a template, to give the same text in another way.
TEMPLATE_VARIANTS = {
    "in a macro": ("{% macro all() %}", "{% endmacro %}{{ all() }}"),
    "that has no form": ("{% set size = messages[0].content | length %}", ""),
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


def time_windows(kind: str, tokenizer: Any) -> None:
    articles = [row["text"] for row in public_data.wikitext_articles()]
    overflow = {"max_length": 384, "stride": 128, "return_overflowing_tokens": True}
    for some, rounds in ((articles[:1], 25), (articles[1:2], 25), (articles, 5)):
        ours = partial(sliding_windows, some, tokenizer, 384, 128)
        size = f"{len(some)} of {sum(map(len, some)) / 1000:,.0f} KB"
        race(f"sliding_windows, {kind}, {size}", ours, partial(tokenizer, some), rounds)
        cut = partial(tokenizer, some, truncation=True, **overflow)
        race("  beside its own overflow", ours, cut, rounds)


def time_encode(name: str, tokenizer: Any, rows: public_data.Rows, is_seq2seq: bool) -> None:
    for some, rounds in ((rows[:200], 15), (rows, 4)):
        given = Dataset.from_list(some), tokenizer, 100_000
        ours = partial(encode, *given, encoder_decoder=is_seq2seq)
        bare = partial(tokenizer, finished_texts(ours(), tokenizer, is_seq2seq))
        race(f"encode, {name}, {len(some):,}", ours, bare, rounds)


def main() -> None:
    every = shapes()
    for kind, name in TOKENIZERS.items():
        tokenizer, is_seq2seq = AutoTokenizer.from_pretrained(name), kind == "Unigram"
        time_windows(kind, tokenizer)
        tokenizer.eos_token = tokenizer.eos_token or tokenizer.sep_token
        for shape, rows in every.items():
            if not (is_seq2seq and shape == "text"):
                time_encode(f"{kind}, {shape}", tokenizer, rows, is_seq2seq)
        own = tokenizer.chat_template
        for variant, (opening, closing) in TEMPLATE_VARIANTS.items() if own else ():
            tokenizer.chat_template = opening + own + closing
            for shape in ("question and answer", "messages"):
                time_encode(f"{kind} {variant}, {shape}", tokenizer, every[shape], False)
