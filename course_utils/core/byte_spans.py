"""Tokens' places in a text, from their ids alone. The tokenizer's own offsets cost a third more."""

from collections.abc import Callable
from itertools import accumulate

from tokenizers import Tokenizer, decoders

Span = tuple[int, int]


class ByteSpans(dict[int, int]):
    """The bytes in each token of a byte-level vocabulary, which writes each as one character."""

    def __init__(self, backend: Tokenizer):
        self._token = backend.id_to_token

    @staticmethod
    def suit(backend: Tokenizer) -> bool:
        """Only if nothing adds, drops or changes a character: two such slips could cancel."""
        added, splitter = backend.get_added_tokens_decoder().values(), repr(backend.pre_tokenizer)
        return (
            backend.normalizer is None
            and isinstance(backend.decoder, decoders.ByteLevel)
            and "add_prefix_space=True" not in splitter
            and all(t.content.isascii() and not (t.lstrip or t.rstrip) for t in added)
        )

    def __missing__(self, id_: int) -> int:
        self[id_] = size = len(self._token(id_) or "")
        return size

    def of(self, text: str, ids: list[int]) -> Callable[[int], Span] | None:
        """From a token's index to its characters. None if the ids add or drop any byte."""
        raw, edges = text.encode(), list(accumulate(map(self.__getitem__, ids), initial=0))
        if edges[-1] != len(raw):
            return None
        if len(raw) == len(text):
            return lambda index: (edges[index], edges[index + 1])
        # A token with part of a character spans all of it.
        return lambda index: (
            len(raw[: edges[index]].decode(errors="ignore")),
            len(raw[: edges[index + 1]].decode(errors="replace")),
        )
