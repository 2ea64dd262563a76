"""Finding where a completion starts among the ids alone. Offsets would cost a fifth more."""

import unicodedata
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from tokenizers import Tokenizer, decoders, normalizers

from course_utils.core.tokenizing import LiteralTokenizer


class ByteWidths(dict[int, int]):
    """How many bytes of text each id stands for. It is filled as ids are met.

    No width is too large, so a sum that reaches the text's length shows that each is right.
    """

    def __init__(self, backend: Tokenizer):
        self._spelling: Any = backend.id_to_token
        self._composes = backend.normalizer is not None

    def __missing__(self, id_: int) -> int:
        width = self[id_] = len(self._spelling(id_))  # It has a letter for each byte.
        return width

    @classmethod
    def of(cls, literal: LiteralTokenizer) -> "ByteWidths | None":
        """None unless the tokenizer works on bytes, and neither rewrites them nor adds any."""
        backend = literal.tokenizer.backend_tokenizer
        keeps_text = isinstance(backend.normalizer, normalizers.NFC | None)
        has_unknown = getattr(backend.model, "unk_token", None)  # It is wider than its byte.
        if has_unknown or not (keeps_text and isinstance(backend.decoder, decoders.ByteLevel)):
            return None
        widths = cls(backend)
        return widths if widths.index_at("aé", 0, literal.ids(["aé"])[0]) == 0 else None

    def index_at(self, text: str, character: int, ids: list[int]) -> int | None:
        """The first token that holds this character, or None if the ids do not spell the text."""
        if self._composes and not unicodedata.is_normalized("NFC", text):
            return None
        ends = [0, *accumulate(map(self.__getitem__, ids))]
        if ends[-1] != len(text.encode()):  # As when a vocabulary lacks a byte, and skips it.
            return None
        return bisect_right(ends, len(text[:character].encode())) - 1
