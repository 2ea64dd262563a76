"""Cutting ids, text and labelled rows to a size."""

from collections.abc import Sequence
from typing import Literal, get_args

from transformers import PreTrainedTokenizerBase

from course_utils.core.arguments import require_choice, require_count
from course_utils.core.rows import IGNORE, Row
from course_utils.core.tokenizing import LiteralTokenizer, Tokens

Keep = Literal["head", "tail", "both"]


def truncate[Item](ids: Sequence[Item], size: int, keep: Keep = "head") -> list[Item]:
    """At most `size` ids. `truncate([1, 2, 3, 4, 5], 3, "both")` gives `[1, 2, 5]`."""
    start, end = _gap(len(ids), size, keep)
    return [*ids[:start], *ids[end:]]


def truncate_text(
    text: str, tokenizer: PreTrainedTokenizerBase, size: int, keep: Keep = "head"
) -> str:
    """Cut between characters, to at most `size` tokens before any special ones are added."""
    require_count("size", size, 0)
    literal = LiteralTokenizer(tokenizer)
    # Eight characters a token are nearly always too many, and then the rest need not be read.
    if keep == "head" and (seams := literal.seams_near(text, [min(8 * size, len(text))])):
        head = fit_text(text[: seams[0]], literal, size)
        if len(head) < seams[0]:
            return head
    return fit_text(text, literal, size, keep)


def fit_text(text: str, literal: LiteralTokenizer, size: int, keep: Keep = "head") -> str:
    while True:  # The tokens at a cut may come apart differently, so count again.
        (tokens,) = literal.plain_tokens([text])
        shorter = cut_text(text, tokens, size, keep)
        if shorter == text:
            return text
        text = shorter


def cut_text(text: str, tokens: Tokens, size: int, keep: Keep) -> str:
    """The characters that lie wholly within the tokens that are kept."""
    start, end = _gap(len(tokens.ids), size, keep)
    if start == end:
        return text
    head = min(tokens.end_of(start - 1), tokens.span_of(start)[0]) if start else 0
    tail = text[max(tokens.end_of(end - 1), head + 1) :] if end < len(tokens.ids) else ""
    return text[:head] + tail


def truncate_row(row: Row, size: int, keep: Keep, opening: int = 0) -> Row:
    """Cut a decoder's row after its `opening` tokens, such as BOS. EOS is never put back.

    The token after a cut is no target, since what came before it is gone.
    """
    start, end = (opening + i for i in _gap(row.length - opening, max(0, size - opening), keep))
    labels = row.labels[end:]
    if labels and end > start:
        labels[0] = IGNORE
    return Row(row.input_ids[:start] + row.input_ids[end:], row.labels[:start] + labels)


def _gap(length: int, size: int, keep: Keep) -> tuple[int, int]:
    """The start and the end of what is cut out."""
    require_count("size", size, 0)
    require_choice("keep", keep, get_args(Keep))
    if length <= size:
        return length, length
    start = {"head": size, "tail": 0, "both": (size + 1) // 2}[keep]
    return start, start + length - size
