"""JSON and JSON Lines, with numbers kept as they were typed."""

import io
import json
import re
from contextlib import suppress
from typing import Any

from course_utils.examples.decoding import MAX_DEPTH, decode, detect_encoding
from course_utils.examples.sheets import MISSING, Sheet

_START = re.compile(r"[^\s\ufeff]")
_ROW_FIELDS = ("messages", "conversations", "conversation", "questions", "tools")


class Number(str):
    """A JSON number as it was typed, so that an answer of 1.50 does not become 1.5."""


# pandas writes an empty cell as NaN.
DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False
)


def records(data: bytes, encoding: str | None) -> tuple[list[dict[str, Any]], list[int], str]:
    """The objects and their places: one on each line, or in a list, alone or under one key."""
    encoding = encoding or detect_encoding(data)
    found = None
    with suppress(LookupError, RecursionError, ValueError):
        found = _line_by_line(data, encoding)
    values, lines = found or _across_lines(decode(data, encoding))
    unit = "line"
    if len(values) == 1 and (items := _items(values[0])) is not None:
        values, lines, unit = items, list(range(1, len(items) + 1)), "item"
    for value, place in zip(values, lines, strict=True):
        if not isinstance(value, dict):
            raise ValueError(f"{unit} {place}: expected a JSON object, {{...}}.")
    return values, lines, unit


def _line_by_line(data: bytes, encoding: str) -> tuple[list[Any], list[int]]:
    """As one string, a file with a single emoji would take four bytes for each character."""
    values, lines = [], []
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), encoding), start=1):
        if not line.isspace():
            value, end = DECODER.raw_decode(line)
            if line[end:].strip():
                raise ValueError("More follows on this line.")
            values.append(value)
            lines.append(number)
    return values, lines


def _across_lines(text: str) -> tuple[list[Any], list[int]]:
    values, lines, line, position, counted = [], [], 1, 0, 0
    while start := _START.search(text, position):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        try:
            value, position = DECODER.raw_decode(text, counted)
        except RecursionError:
            raise ValueError(f"line {line}: nested more than {MAX_DEPTH} deep.") from None
        except json.JSONDecodeError as error:
            is_one_line = text[counted] == "{" and not text[counted + 1 : counted + 2].isspace()
            raise ValueError(
                f"line {line if is_one_line else error.lineno}: not valid JSON ({error.msg})."
            ) from None
        values.append(value)
        lines.append(line)
    return values, lines


def _items(value: Any) -> list[Any] | None:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    if any(key.strip().lower() in _ROW_FIELDS for key in value):
        return None
    lists = [x for x in value.values() if isinstance(x, list) and x and isinstance(x[0], dict)]
    return lists[0] if len(lists) == 1 and not {"text", "answer"} & set(value) else None


def read_json(data: bytes, encoding: str | None) -> Sheet:
    objects, places, unit = records(data, encoding)
    names = dict.fromkeys(name for keys in dict.fromkeys(map(tuple, objects)) for name in keys)
    if len(names) > 1000:
        raise ValueError(
            f"its objects have {len(names):,} different fields, and the limit is 1,000."
        )
    return Sheet(
        {name: [row.get(name, MISSING) for row in objects] for name in names}, places, unit
    )


def with_numbers(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        return {key: with_numbers(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item, depth + 1) for item in value]
    return json.loads(value) if isinstance(value, Number) else value
