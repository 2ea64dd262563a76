"""Docstrings are Markdown already, but for their `Args:` sections and their small matrices."""

import re
import textwrap

_SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Yields):\n((?: {4}.*\n?)+)", re.MULTILINE)
_INDENTED = re.compile(r"(?<=\n\n) {4}.*(?:\n+ {4}.*)*")


def as_markdown(docstring: str) -> str:
    text = _SECTION.sub(_section, docstring)
    return _INDENTED.sub(lambda block: f"```text\n{textwrap.dedent(block[0])}\n```", text)


def _section(match: re.Match[str]) -> str:
    title, body = match[1], textwrap.dedent(match[2])
    if title in ("Returns", "Yields"):
        return f"**{title}:** {' '.join(body.split())}\n"
    entries = (entry.partition(":") for entry in re.split(r"\n(?=\S)", body.strip()))
    items = "".join(f"- **`{name}`**: {' '.join(text.split())}\n" for name, _, text in entries)
    return items if title == "Args" else f"**{title}:**\n\n{items}"
