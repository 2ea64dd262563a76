"""Windows beside the tokenizer's overflow, the perplexity guide's loop and padded windows."""

import math
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoModelForQuestionAnswering, AutoTokenizer

from benchmarks import public_data
from benchmarks.timing import race, race_with_each_multiply
from course_utils import sliding_windows, windowed_perplexity
from course_utils.context import answer_questions
from course_utils.examples.articles import articles_from

GPT2, READER = "distilbert/distilgpt2", "distilbert/distilbert-base-cased-distilled-squad"


@torch.no_grad()
def guide_loop(model: Any, ids: list[int], size: int, overlap: int) -> float:
    """The guide's method: one window at a time, logits everywhere, the model's own loss."""
    total, count, done = 0.0, 0, 0
    for start in range(0, len(ids), size - overlap):
        window = torch.tensor([ids[start : start + size]])
        labels = window.clone()
        labels[:, : done - start] = -100
        scored = int((labels[:, 1:] != -100).sum())
        total += model(window, labels=labels).loss.item() * scored
        count, done = count + scored, start + size
        if done >= len(ids):
            break
    return math.exp(total / count)


@torch.no_grad()
def padded_answers(
    model: Any, tokenizer: Any, questions: list[str], texts: list[str], size: int, overlap: int
) -> list[str]:
    """The usual recipe: pad every window to full size, then take the best span of any."""
    windows = tokenizer(
        questions,
        texts,
        truncation="only_second",
        max_length=size,
        stride=overlap,
        padding="max_length",
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
        return_tensors="pt",
    )
    best = [(-math.inf, "")] * len(texts)
    short_enough = torch.ones(size, size, dtype=torch.bool).triu().tril(29)
    for batch in torch.arange(len(windows.input_ids)).split(4):
        output = model(windows.input_ids[batch], windows.attention_mask[batch])
        for row, starts, ends in zip(
            batch.tolist(), output.start_logits, output.end_logits, strict=True
        ):
            in_text = torch.tensor([part == 1 for part in windows.sequence_ids(row)])
            allowed = short_enough & in_text & in_text[:, None]
            scores = (starts[:, None] + ends).masked_fill(~allowed, -math.inf)
            first, last = divmod(int(scores.argmax()), size)
            number, offsets = windows.overflow_to_sample_mapping[row], windows.offset_mapping[row]
            found = scores.max().item(), texts[number][offsets[first, 0] : offsets[last, 1]]
            best[number] = max(best[number], found)
    return [text for _, text in best]


def perplexity() -> None:
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(GPT2),
        AutoTokenizer.from_pretrained(GPT2),
    )
    ids = tokenizer(public_data.wikitext()[:60_000]).input_ids[:6144]
    print("overlap 0:", windowed_perplexity(model, ids, 512, 0))
    ours, theirs = race_with_each_multiply(
        "Perplexity at overlap 384",
        partial(windowed_perplexity, model, ids, 512, 384),
        partial(guide_loop, model, ids, 512, 384),
    )
    print(f"overlap 384: {ours}; the guide's loop {theirs:.3f}")


def cutting() -> None:
    tokenizer = AutoTokenizer.from_pretrained("google/flan-t5-small")
    overflow = {"max_length": 384, "stride": 128, "return_overflowing_tokens": True}
    for megabytes in (1, 10):
        text = (public_data.wikitext() * 9)[: megabytes * 10**6]
        race(
            f"one document of {megabytes} MB",
            partial(sliding_windows, [text], tokenizer, 384, 128),
            partial(tokenizer, [text], truncation=True, **overflow),
            rounds=2,
        )


def questions() -> None:
    model = AutoModelForQuestionAnswering.from_pretrained(READER)
    tokenizer = AutoTokenizer.from_pretrained(READER)
    asked = [q for article in articles_from(public_data.xquad()) for q in article.questions][::40]
    given = model, tokenizer, [q.question for q in asked], [q.text for q in asked], 384, 128
    ours, theirs = race_with_each_multiply(
        f"{len(asked)} XQuAD questions",
        partial(answer_questions, *given),
        partial(padded_answers, *given),
    )
    print(f"  {sum(a.text == b for a, b in zip(ours, theirs, strict=True))} answers are the same")


def main() -> None:
    cutting()
    perplexity()
    questions()
