"""Finding an answer's span in a document that is longer than the model's window."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from course_utils.context.reading import read_windows
from course_utils.context.windows import Windowed, cut_documents

_LONGEST_ANSWER = 30  # In tokens.


class Answer(NamedTuple):
    """The best span for a question, over all the windows of its text."""

    text: str
    start: int
    end: int
    """With `start`, its characters in the document."""
    score: float
    """Its start logit plus its end logit."""


NO_ANSWER = Answer("", 0, 0, -math.inf)


def answer_questions(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    questions: str | Iterable[str],
    texts: Iterable[str],
    size: int = 384,
    overlap: int = 128,
) -> list[Answer]:
    """Each question's best span in its text, by an extractive model. An empty text gives ""."""
    documents = list(cut_documents(texts, tokenizer, size, overlap, questions))
    logits = read_windows(model, documents, _start_and_end_logits)
    return [
        merge_answers(_best_of_each_window(document, windows, _LONGEST_ANSWER))
        for document, windows in zip(documents, logits, strict=True)
    ]


def merge_answers(candidates: Iterable[Answer]) -> Answer:
    """The highest score. Scores are logits: a softmax would make every window sure of something.

    They are not summed, or a span would gain by lying in the overlap of two windows.
    """
    return max(candidates, key=lambda answer: answer.score, default=NO_ANSWER)


def _start_and_end_logits(output: Any, row: int, length: int) -> torch.Tensor:
    if not hasattr(output, "start_logits"):
        raise TypeError("The model marks no spans. Load it with `AutoModelForQuestionAnswering`.")
    return torch.stack([output.start_logits[row], output.end_logits[row]])[:, :length].float().cpu()


def _best_of_each_window(
    document: Windowed, windows: list[torch.Tensor], longest: int
) -> Iterator[Answer]:
    for (first, end), logits in zip(document.bounds, windows, strict=True):
        if first == end:
            continue
        starts, ends = logits[:, len(document.before) :][:, : end - first]
        # scores[i, n] is for the span from token i through token i + n.
        ends = torch.nn.functional.pad(ends, (0, longest - 1), value=-math.inf)
        scores = starts[:, None] + ends.unfold(0, longest, 1)
        token, more = divmod(int(scores.argmax()), longest)
        left = document.tokens.span_of(first + token)[0]
        text = document.text[left : document.tokens.end_of(first + token + more)]
        left += len(text) - len(text.lstrip())  # Some tokens begin with their space.
        yield Answer(text.lstrip(), left, left + len(text.lstrip()), scores.max().item())
