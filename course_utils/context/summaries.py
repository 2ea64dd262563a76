"""Summaries of summaries."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from transformers import PreTrainedTokenizerBase

from course_utils.context.truncation import fit_text
from course_utils.context.windows import cut_documents
from course_utils.core.arguments import require_count
from course_utils.core.tokenizing import LiteralTokenizer

_JOIN = "\n"


class Summary(NamedTuple):
    """A document's last summary, and those of every round that led to it."""

    text: str
    rounds: list[list[str]]
    """The summaries that each round wrote. The last round wrote one."""
    tokens_cut: int
    """From summaries that were too long for two of them to share a window."""


def map_reduce(
    text: str,
    tokenizer: PreTrainedTokenizerBase,
    summarize: Callable[[list[str]], Sequence[str]],
    size: int,
) -> Summary:
    """Summarise each window, then groups of those summaries, until one is left.

    `summarize` gets texts of at most `size` tokens and returns a summary of each; leave room for
    its instruction. Every group but the last holds two or more, so n windows take at most
    log2(n) further rounds, even if `summarize` shortens nothing.
    """
    require_count("size", size, 16)
    if not text.strip():
        raise ValueError("The text is empty, so there is nothing to summarise.")
    literal, rounds, cut = LiteralTokenizer(tokenizer), [], 0

    def count(texts: list[str]) -> list[int]:
        return [len(tokens.ids) for tokens in literal.plain_tokens(texts)]

    # A window may grow by a token when it is tokenized alone. The overlap covers what that costs.
    (document,) = cut_documents([text], tokenizer, size, size // 8)
    pieces = [text[start:end] for start, end in document.characters()]
    while True:
        summaries = list(summarize([fit_text(piece, literal, size) for piece in pieces]))
        if len(summaries) != len(pieces) or not all(isinstance(s, str) for s in summaries):
            raise ValueError(
                f"`summarize` got {len(pieces)} texts and must return as many strings."
            )
        rounds.append(summaries)
        if len(summaries) == 1:
            return Summary(summaries[0], rounds, cut)
        halves = [fit_text(summary, literal, size // 2 - 2) for summary in summaries]
        cut += sum(count(summaries)) - sum(lengths := count(halves))
        pieces = _join_neighbours(zip(halves, lengths, strict=True), size)


def _join_neighbours(texts: Iterable[tuple[str, int]], size: int) -> list[str]:
    groups: list[list[str]] = []
    room = 0
    for text, length in texts:
        if length + 2 > room:  # Two tokens are allowed for the join.
            groups.append([])
            room = size
        groups[-1].append(text)
        room -= length + 2
    return [_JOIN.join(group) for group in groups]
