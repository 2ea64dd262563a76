"""Choosing the examples that a chapter's experiment can afford."""

import random
from pathlib import Path

from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from course_utils.core.prompts import PromptFormat
from course_utils.examples import load_articles, load_examples
from course_utils.examples.articles import Question
from course_utils.examples.shapes import TEXT, find_shape
from course_utils.tokens.labelling import labeller_for

_FEWEST = 8


def load_data(
    source: str | Path,
    tokenizer: PreTrainedTokenizerBase,
    max_length: int,
    *,
    train: int = 2000,
    held_out: int = 200,
) -> tuple[Dataset, Dataset]:
    """Training and held-out examples of at most `max_length` tokens, up to the counts given.

    Longer examples are left out, never cut, and the line that it prints says how many.
    """
    splits = load_examples(source)
    shape = find_shape(splits["train"].column_names)
    if shape == TEXT:
        raise ValueError(
            f"{str(source)!r} holds plain text, and this chapter needs prompts with answers. Set "
            "DATA to questions with answers, prompts with completions, or chats."
        )
    format_ = PromptFormat(tokenizer, encoder_decoder=False, rendered=None)
    label = labeller_for(format_, shape, "answers")
    chosen, too_long = {}, 0
    for name, wanted in (("train", train), ("held_out", held_out)):
        split, fitting = splits[name], []
        for number in random.Random(0).sample(range(len(split)), len(split)):
            try:
                (rows,) = label([split[number]], [number])
            except ValueError as error:
                raise ValueError(f"In the {name} split of {str(source)!r}: {error}") from None
            if all(row.length <= max_length for row in rows):
                fitting.append(number)
            else:
                too_long += 1
            if len(fitting) == wanted:
                break
        if len(fitting) < min(wanted, _FEWEST):
            raise ValueError(
                f"Only {len(fitting)} of the {len(split)} {name} examples of {str(source)!r} "
                f"fit in {max_length} tokens, and {_FEWEST} are needed. Raise MAX_LENGTH, or "
                "add data."
            )
        chosen[name] = split.select(fitting).flatten_indices(keep_in_memory=True)
    print(
        f"{len(chosen['train'])} training and {len(chosen['held_out'])} held-out examples; "
        f"passed over {too_long} longer than {max_length} tokens"
    )
    return chosen["train"], chosen["held_out"]


def load_questions(
    source: str | Path, count: int, *, articles: int | None = None
) -> list[Question]:
    """Up to `count` questions on the first `articles` articles, their answers evenly spread."""
    chosen = load_articles(source)[:articles]
    every = sorted((q for article in chosen for q in article.questions), key=lambda q: q.position)
    if len(every) < _FEWEST:
        raise ValueError(
            f"{str(source)!r} has {len(every)} questions, and {_FEWEST} are needed. Set DATA to "
            "articles with `questions`, or to a data set with SQuAD's columns."
        )
    count = min(count, len(every))
    questions = [every[(2 * place + 1) * len(every) // (2 * count)] for place in range(count)]
    words = [len(text.split()) for text in {question.text for question in questions}]
    print(f"{count} questions on {len(words)} articles of {min(words):,} to {max(words):,} words")
    return questions
