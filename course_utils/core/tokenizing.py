"""Tokenizing text in which a template's markers are tokens and a user's words are not."""

import json
import re
import time
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import accumulate, chain, islice, pairwise
from typing import Any, NamedTuple

from tokenizers import AddedToken, Encoding, Tokenizer
from transformers import PreTrainedTokenizerBase

Span = tuple[int, int]

# Unicode sets these code points aside for a program's own use. Neither string reaches the model.
_INERT = "\ufdd0\ufdef\ufdd1"  # Inside a spelled marker, it stops the marker from matching.
BREAK = "\ufdd2\ufdef\ufdd3"  # No token spans it.

_SHORTEST_PIECE, _LONGEST_PIECE = 3000, 50_000  # Characters.
_BETWEEN_WORDS = re.compile(r"(?<=\w) (?=\w)")


class Tokens(NamedTuple):
    ids: list[int]
    span_of: Callable[[int], Span]
    """For a token's index, its first character and the first character after it."""
    holder_of: Callable[[int], int | None] = lambda _: None
    """A short cut to the first token that holds a character. It may always give None."""

    def end_of(self, index: int) -> int:
        return self.span_of(index)[1]

    def index_at(self, character: int) -> int:
        """The first token that holds this character or a later one."""
        if (index := self.holder_of(character)) is not None:
            return index
        return bisect_right(range(len(self.ids)), character, key=self.end_of)

    def index_from(self, character: int) -> int:
        """The first token that starts at this character or a later one."""
        return bisect_left(range(len(self.ids)), character, key=lambda i: self.span_of(i)[0])


@contextmanager
def plain_settings(tokenizer: PreTrainedTokenizerBase) -> Iterator[Tokenizer]:
    """Lend the backend without the truncation and padding that its last call left on it."""
    if not getattr(tokenizer, "is_fast", False):
        raise TypeError(
            f"{type(tokenizer).__name__} is not a fast tokenizer, and only those give character "
            "offsets. Pass the result of `AutoTokenizer.from_pretrained(name)`."
        )
    backend = tokenizer.backend_tokenizer
    earlier = backend.truncation, backend.padding, backend.encode_special_tokens
    _configure(backend, None, None, False)
    try:
        yield backend
    finally:
        _configure(backend, *earlier)


def _configure(backend: Tokenizer, truncation: Any, padding: Any, split: bool) -> None:
    # Only if it differs: a backend cannot be changed while another thread is using it.
    now = backend.truncation, backend.padding, backend.encode_special_tokens
    if now != (truncation, padding, split):
        backend.encode_special_tokens = split
        backend.no_truncation()
        backend.no_padding()
        if truncation:
            backend.enable_truncation(**truncation)
        if padding:
            backend.enable_padding(**padding)


def added_ends(
    tokenizer: PreTrainedTokenizerBase, *, target: bool = False
) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer itself puts before a text, and those it puts after."""
    with plain_settings(tokenizer):
        probe = tokenizer(
            **{"text_target" if target else "text": "a"}, return_special_tokens_mask=True
        )
    ids, added = probe["input_ids"], probe["special_tokens_mask"]
    own = [index for index, is_added in enumerate(added) if not is_added] or [0]
    return ids[: own[0]], ids[own[-1] + 1 :]


class LiteralTokenizer:
    """Escape a user's text, put it into a template, and tokenize the result in one piece.

    `split_special_tokens=True` cannot do this, since it splits the template's markers too.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, also_markers: Sequence[str] = ()):
        self.tokenizer = tokenizer
        with plain_settings(tokenizer) as backend:
            added = backend.get_added_tokens_decoder().values()
            self._normalizes = backend.normalizer is not None
        special = [token.content for token in added if token.special]
        self.markers, self._marker = _marker_pattern(frozenset([*special, *also_markers]))

    def spells_marker(self, text: str) -> bool:
        return self._marker.search(text) is not None

    def escape(self, text: str) -> str:
        """Make every marker that `text` spells tokenize as ordinary characters."""
        return self.escape_with_index(text, 0)[0] if self.spells_marker(text) else text

    def escape_with_index(self, text: str, index: int) -> tuple[str, int]:
        """Escape `text`, and say where the character at `index` has moved to."""
        pieces, done, moved = [], 0, index
        while match := self._marker.search(text, done):
            pieces += [text[done : match.start() + 1], _INERT]
            done = match.start() + 1
            moved += len(_INERT) * (done <= index)
        return ("".join([*pieces, text[done:]]) if pieces else text), moved

    def looks_rendered(self, text: str) -> bool:
        """Whether a marker opens or closes a line, as in a template's output but not in prose."""
        return self.spells_marker(text) and any(
            text[max(0, match.start() - 1) : match.start()] in ("", "\n")
            or text[match.end() : match.end() + 1] in ("", "\n", "\r")
            for match in self._marker.finditer(text)
        )

    def ids(self, texts: list[str]) -> list[list[int]]:
        """Tokenize, adding no special tokens."""
        return [tokens.ids for tokens in self.tokens(texts, offsets=False)]

    def tokens(self, texts: list[str], *, offsets: bool = True) -> list[Tokens]:
        """Tokenize, adding no special tokens, and keep each token's place in its text."""
        return self._wrap(texts, self._encode(texts, offsets))

    def tokens_meanwhile(
        self, groups: Iterable[list[str]], *, offsets: bool
    ) -> Generator[list[Tokens]]:
        """`tokens` of each group, while the caller writes later ones and reads earlier ones."""
        # With one worker, a core would idle at the end of each group.
        with plain_settings(self.tokenizer), ThreadPoolExecutor(3) as workers:
            started = []
            for texts in groups:
                started.append((texts, workers.submit(self._encode, texts, offsets)))
                time.sleep(0)  # Or the worker waits 5 ms for its turn at the interpreter.
            while started:  # Popped, so that each group is freed while the next is tokenized.
                texts, encodings = started.pop(0)
                yield self._wrap(texts, encodings.result())

    def _encode(self, texts: list[str], offsets: bool) -> list[Encoding]:
        with plain_settings(self.tokenizer) as backend:
            encode = backend.encode_batch if offsets else backend.encode_batch_fast
            return encode(texts, add_special_tokens=False)

    def _wrap(self, texts: list[str], encodings: list[Encoding]) -> list[Tokens]:
        return [
            self._escaped_tokens(text) if self._is_escaped(text) else _tokens(encoding)
            for text, encoding in zip(texts, encodings, strict=True)
        ]

    def plain_tokens(self, texts: list[str]) -> list[Tokens]:
        """Tokenize users' texts alone, with each token's place in the text as it was typed."""
        escaped = [self.escape(text) for text in texts]
        size = min(_LONGEST_PIECE, max(_SHORTEST_PIECE, sum(map(len, escaped)) // 4))
        pieces = [self._pieces(text, size) if len(text) > size else [text] for text in escaped]
        tokenized = iter(self.tokens([piece for own in pieces for piece in own]))
        whole = (_joined(list(islice(tokenized, len(own))), own) for own in pieces)
        return [
            tokens if len(safe) == len(text) else _unescaped(tokens, safe)
            for text, safe, tokens in zip(texts, escaped, whole, strict=True)
        ]

    def seams_near(self, text: str, starts: Iterable[int]) -> list[int]:
        """Places between words, soon after these, at which a cut changes no token."""
        gaps = (_BETWEEN_WORDS.search(text, start, start + 500) for start in starts)
        places = [gap.start() for gap in gaps if gap]
        sides = [(text[max(0, at - 200) : at], text[at : at + 200]) for at in places]
        ids = iter(self.ids([x for left, right in sides for x in (left + right, left, right)]))
        return [at for at in places if next(ids) == next(ids) + next(ids)]

    def _pieces(self, text: str, size: int) -> list[str]:
        """The text, cut at seams. Whole, it would use one core, and if huge take twice as long."""
        count = round(len(text) / size)
        seams = self.seams_near(text, (len(text) * part // count for part in range(1, count)))
        return [text[start:end] for start, end in pairwise([0, *seams, len(text)])]

    def _is_escaped(self, text: str) -> bool:
        if text.isascii():
            return False
        if _INERT in text or BREAK in text:
            return True
        # T5 would turn a full-width "＜/s＞" into its EOS.
        return self._normalizes and len(self._marker.findall(text)) < len(
            self._marker.findall(unicodedata.normalize("NFKC", text))
        )

    def _escaped_tokens(self, text: str) -> Tokens:
        backend, original_ids = self._escaping_backend
        encoding = backend.encode(text, add_special_tokens=False)
        break_id = backend.token_to_id(BREAK)
        pairs = zip(encoding.ids, encoding.offsets, strict=True)
        kept = [(original_ids.get(id_, id_), span) for id_, span in pairs if id_ != break_id]
        return Tokens([id_ for id_, _ in kept], lambda index: kept[index][1])

    @cached_property
    def _escaping_backend(self) -> tuple[Tokenizer, dict[int | None, int]]:
        """A copy that finds markers first and only then deletes the escapes; and its id map."""
        with plain_settings(self.tokenizer) as original:
            spec = json.loads(original.to_str())
        markers = set(self.markers)
        for token in spec["added_tokens"]:
            token["normalized"] &= token["content"] not in markers
        steps = [{"type": "Replace", "pattern": {"String": _INERT}, "content": ""}]
        steps += [spec["normalizer"]] if spec["normalizer"] else []
        spec["normalizer"] = {"type": "Sequence", "normalizers": steps}
        if spec["model"]["type"] == "Unigram":
            # Its markers are also pieces, which it would find again in the plain characters.
            for piece in spec["model"]["vocab"]:
                piece[0] += _INERT * (piece[0] in markers)
        copy = Tokenizer.from_str(json.dumps(spec))
        copy.add_tokens([AddedToken(BREAK, normalized=False)])
        ids = {copy.token_to_id(token["content"]): token["id"] for token in spec["added_tokens"]}
        return copy, ids


@lru_cache(8)  # T5's hundred markers take as long to prepare as a paragraph takes to tokenize.
def _marker_pattern(tokens: frozenset[str]) -> tuple[tuple[str, ...], re.Pattern[str]]:
    markers = tuple(sorted(token for token in tokens if len(token) > 1))
    return markers, re.compile("|".join(map(re.escape, markers)) or "(?!)")


def _tokens(encoding: Encoding) -> Tokens:
    # `encoding.offsets` would build a tuple for every token, and a search needs about ten.
    span_of: Any = encoding.token_to_chars
    return Tokens(encoding.ids, span_of, encoding.char_to_token)


def _joined(parts: list[Tokens], texts: list[str]) -> Tokens:
    if len(parts) == 1:
        return parts[0]
    firsts = [0, *accumulate(len(part.ids) for part in parts)]
    shifts = [0, *accumulate(map(len, texts))]

    def span_of(index: int) -> Span:
        part = bisect_right(firsts, index) - 1
        start, end = parts[part].span_of(index - firsts[part])
        return start + shifts[part], end + shifts[part]

    return Tokens(list(chain.from_iterable(part.ids for part in parts)), span_of)


def _unescaped(tokens: Tokens, escaped: str) -> Tokens:
    inserted = [place for match in re.finditer(_INERT, escaped) for place in range(*match.span())]

    def span_of(index: int) -> Span:
        start, end = tokens.span_of(index)
        return start - bisect_left(inserted, start), end - bisect_left(inserted, end)

    return Tokens(tokens.ids, span_of)
