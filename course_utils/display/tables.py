"""Tables that read well as HTML and as plain text."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from course_utils.core.escaping import printable
from course_utils.core.generation import Generation

# Inline, since Colab puts each output in a frame of its own. Colours come from the page.
_CELL = "text-align:left;vertical-align:top;white-space:pre-wrap;padding:4px 10px"


@dataclass(frozen=True, repr=False)
class Table:
    """A table that shows as HTML in a notebook, and as text elsewhere."""

    header: list[str]
    rows: list[list[str]]

    def __repr__(self) -> str:
        lines = [[cell.replace("\n", "\\n") for cell in row] for row in (self.header, *self.rows)]
        widths = [min(40, max(map(len, column))) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        body = "".join(_html_row("td", row) for row in self.rows)
        return f"<table><thead>{_html_row('th', self.header)}</thead><tbody>{body}</tbody></table>"


def show_table(rows: Mapping[Any, Mapping[str, Any]], corner: str = "") -> Table:
    """One row for each key, and one column for each key of the values."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[name, *(row.get(column, "") for column in columns)] for name, row in rows.items()]
    return Table(
        [_text(cell) for cell in (corner, *columns)], [[_text(c) for c in row] for row in cells]
    )


def show_answers(prompts: Iterable[Any], answers: Mapping[str, Sequence[Generation]]) -> Table:
    """Each model's answer beside its prompt, ending in how it ended."""

    def written(answer: Generation) -> str:
        return answer.text.strip() + (" ■ stopped" if answer.stopped else " … cut off")

    rows = [
        [_text(_asked(prompt)), *(_text(written(column[index])) for column in answers.values())]
        for index, prompt in enumerate(prompts)
    ]
    return Table(["prompt", *map(_text, answers)], rows)


def _asked(prompt: Any) -> str:
    """A string, or the part of an example that asks."""
    if isinstance(prompt, str):
        return prompt
    if "messages" in prompt:
        return [turn["content"] for turn in prompt["messages"] if turn["role"] == "user"][-1]
    parts = (prompt.get(column) for column in ("context", "question", "prompt"))
    return "\n\n".join(filter(None, parts))


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return printable(str(value))


def html_text(text: str) -> str:
    # MathJax typesets "$x$" and "\(x\)" in any output, but never inside <code> or across it.
    shield = '<code style="font:inherit;color:inherit;background:none;padding:0">{}</code>'
    escapes = {ord(character): shield.format(character) for character in "$\\"}
    return html.escape(printable(text)).translate(escapes)


def _html_row(tag: str, cells: list[str]) -> str:
    texts = map(html_text, cells)
    return "<tr>" + "".join(f'<{tag} style="{_CELL}">{text}</{tag}>' for text in texts) + "</tr>"
