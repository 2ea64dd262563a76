"""A chat template's output with blanks for the contents, which fills ten times as fast.

That is exact only if the template copies each content as it is. So it is first run on blanks,
which can be joined and printed. A blank may also be trimmed, or searched for a fixed string; the
form then holds only for contents that need no trimming and lack that string. After any other use
there is no form.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

from jinja2 import Template, TemplateError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from course_utils.examples.shapes import Message

_EDGE = "\ufdd4"  # Unicode sets it aside for a program's own use.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*)(end)?generation\b")


@dataclass
class Form:
    pattern: str = ""
    """For `str.format`. Field n is the content of message n."""
    trims: bool = False
    sought: set[str] = field(default_factory=set)
    dates: dict[str, str] = field(default_factory=dict)

    def note_date(self, style: str) -> str:
        return self.dates.setdefault(style, _now(style))

    def fill(self, contents: list[str]) -> str | None:
        """None if the template might write something else for these contents, or by now."""
        if self.dates and any(_now(style) != then for style, then in self.dates.items()):
            return None
        for text in contents:
            if not text or (self.trims and text != text.strip()):
                return None
            if self.sought and any(part in text for part in self.sought):
                return None
        return self.pattern.format(*contents)


def find_form(
    source: str,
    roles: Sequence[str],
    variables: Mapping[str, Any],
    render: Callable[[list[Message]], str],
) -> Form | None:
    """The form for chats with these roles, or None. `render`, the library's way, must agree."""
    if (template := _for_blanks(source)) is None:
        return None
    form = Form()
    blanks = [_Content(f"{_EDGE}{number}{_EDGE}", form) for number in range(len(roles))]
    try:
        given = {"messages": _chat(roles, blanks), "strftime_now": form.note_date, **variables}
        text = _printed(template.render(given))
    except (_Read, Exception):  # If the fault is real, the library will report it.
        return None
    escaped = text.replace("{", "{{").replace("}", "}}")
    form.pattern = re.sub(f"{_EDGE}([0-9]+){_EDGE}", r"{\1}", escaped)
    # Beside a `safe` string, or under `autoescape`, Jinja escapes a content without reading it.
    samples = [f"Message {number} & more." for number in range(len(roles))]
    return form if form.fill(samples) == render(_chat(roles, samples)) else None


def _now(style: str) -> str:
    return datetime.now().strftime(style)


def _chat(roles: Sequence[str], contents: Sequence[Any]) -> list[Message]:
    return [{"role": role, "content": own} for role, own in zip(roles, contents, strict=True)]


class _Read(BaseException):
    """No `except Exception` in Jinja can catch it."""


class _Blank:
    """Text with fields in it."""

    def __init__(self, text: str):
        self._text = text

    def __add__(self, other: Any) -> "_Blank":
        return _Blank(self._text + _printed(other))

    def __radd__(self, other: str) -> "_Blank":
        return _Blank(other + self._text)

    def _read(self, *_: Any) -> Any:
        raise _Read

    __contains__ = __eq__ = __float__ = __getattr__ = __getitem__ = _read
    __hash__ = __iter__ = __len__ = __repr__ = _read

    def __bool__(self) -> bool:
        return True  # An empty content is never filled in.


class _Content(_Blank):
    """One field and nothing else. It notes in the form what its answers take for granted."""

    def __init__(self, text: str, form: Form):
        self._text, self._form = text, form

    def __contains__(self, part: str) -> bool:
        if type(part) is not str:
            raise _Read
        self._form.sought.add(part)
        return False

    def split(self, separator: str) -> list["_Content"]:
        self.__contains__(separator)
        return [self]

    def strip(self, characters: str | None = None) -> "_Content":
        if characters is not None and not characters.isspace():
            raise _Read
        self._form.trims = True
        return self

    startswith = endswith = __contains__
    lstrip = rstrip = strip


class _Printed(str):
    """Jinja prints only strings. This one remembers its blank, in case a macro hands it back."""

    blank: _Blank

    def __str__(self) -> str:
        return self


def _printed(value: Any) -> Any:
    if not isinstance(value, _Blank):
        return value
    text = _Printed(value._text)
    text.blank = value
    return text


def _joined(values: Iterable[Any]) -> str | _Blank:
    """What a macro, a block or `~` gives. As a string, it could be read unnoticed."""
    parts = [text for value in values if (text := str(_printed(value)))]
    if len(parts) == 1 and isinstance(parts[0], _Printed):
        return parts[0].blank
    text = "".join(parts)
    return _Blank(text) if _EDGE in text else text


class _TildesAsJoins(NodeTransformer):
    def visit_Concat(self, node: nodes.Concat) -> nodes.Filter:
        self.generic_visit(node)
        return nodes.Filter(nodes.List(node.nodes), "joined", [], [], None, None)


@lru_cache
def _for_blanks(source: str) -> Template | None:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printed,
        extensions=["jinja2.ext.loopcontrols"],
    )
    jinja.concat = jinja.filters["joined"] = _joined  # type: ignore[assignment]
    jinja.filters["trim"] = lambda x: x.strip() if isinstance(x, _Content) else str(x).strip()
    jinja.filters["string"] = lambda x: x if isinstance(x, _Blank) else str(x)
    for name in ("string", "iterable", "sequence"):
        jinja.tests[name] = lambda x, test=jinja.tests[name]: isinstance(x, _Blank) or test(x)
    try:
        tree = jinja.parse(_GENERATION_TAG.sub(r"\1\2with", source))  # A block that does nothing.
        return jinja.from_string(_TildesAsJoins().visit(tree).set_environment(jinja))
    except TemplateError:
        return None
