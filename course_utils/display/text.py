"""Turning tokens and users' text into something that a font can show."""

import re
import unicodedata
from functools import cache

from matplotlib.font_manager import findfont, get_font
from transformers import PreTrainedTokenizerBase
from transformers.convert_slow_tokenizer import bytes_to_unicode

from course_utils.core.escaping import escape

FONT = "DejaVu Sans Mono"  # It ships with matplotlib, so pictures are alike everywhere.
_BYTES = {character: byte for byte, character in bytes_to_unicode().items()}


def token_text(tokenizer: PreTrainedTokenizerBase, token_id: int) -> str:
    """What one token spells, with its leading space. Part of a character shows as `\\xf0`."""
    piece = tokenizer.convert_ids_to_tokens(token_id) if token_id >= 0 else None
    if piece is None:
        return f"<no token {token_id}>"
    text = tokenizer.decode([token_id], clean_up_tokenization_spaces=False)
    if byte := re.fullmatch(r"<0x(..)>", piece):
        return bytes.fromhex(byte[1]).decode("utf-8", "backslashreplace")
    if "\ufffd" in text and all(character in _BYTES for character in piece):
        return bytes(_BYTES[character] for character in piece).decode("utf-8", "backslashreplace")
    return piece.replace("▁", " ") if piece.startswith("▁") else text


def drawable(text: str) -> str:
    """Escape what the pictures' font lacks, or would draw as nothing or in the wrong order."""
    return "".join(character if _can_draw(character) else escape(character) for character in text)


@cache
def _can_draw(character: str) -> bool:
    return (
        character.isprintable()
        and not unicodedata.category(character).startswith("M")
        and unicodedata.bidirectional(character) not in ("R", "AL")
        and get_font(findfont(FONT)).get_char_index(ord(character)) != 0
    )
