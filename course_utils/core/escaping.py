"""Keeping users' text from acting on a terminal or a page."""

import re


def printable(text: str) -> str:
    """Escape control characters, newlines apart, and leave the rest to the browser's fonts."""
    return re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda m: escape(m[0]), text
    )


def escape(character: str) -> str:
    return character.encode("unicode_escape").decode("ascii")
