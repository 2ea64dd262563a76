"""A filled form is what `apply_chat_template` gives, whatever the template does."""

import random
from pathlib import Path

import pytest
from jinja2 import TemplateError

from course_utils.core import forms
from course_utils.core.chats import ChatFormat
from course_utils.examples.shapes import ExampleError
from tests.support import AWKWARD, chat, own_tokenizer

PIECES = [*AWKWARD, "", " ", "\n", "{0}", "{{ x }}", "<think>", "</think>", "/no_think", "7", "A"]
COPYING = [
    "{{ m.content }}",
    "{{ '{' + m['content'] + '}' }}",
    "{{ m.content | trim }}{{ m.content | trim | trim + m.content }}",
    "{% set text = m.content %}{{ text if text is string else text[0] }}",
    "{%- generation -%} {{ m.content }} {%- endgeneration %}",
    "{{ m.content.split('</think>')[-1].lstrip('\\n') }}",
    "{{ m.content }}{{ '!' if m.content }}",
    "{{ m.content }}{{ '!' if '7' in m.content or m.content.endswith('A') }}",
    "{{ 1 ~ m.content ~ none ~ ('a' ~ m.content ~ missing) }}",
    "{% set text %}<{{ m.content }}>{% endset %}{{ text + text }}",
    "{% macro f(x) %}{{ x }}{% endmacro %}{{ f(m.content) | trim }}{{ f('A') | lower }}",
    "{% macro f() %}<{{ caller() }}>{% endmacro %}{% call f() %}{{ m.content }}{% endcall %}",
    "{{ m.content | string if m.content is iterable and m.content is sequence }}",
    "{% filter trim %}{{ m.content }}{% endfilter %}",
]
READING = [
    "{{ m.content.split()[-1:] }}",
    "{{ m.content.strip('A') }}",
    "{{ m.content[:40] }}",
    "{{ ('>' + m.content) | trim }}",
    "{{ m.content | replace('7', '8') }}",
    "{{ (m.content ~ '') | replace('7', '8') }}",
    "{{ m | tojson }}",
    "{{ m }}",
    "{{ m.content }}{{ m.content | int }}",
    "{{ m.content }}{{ '!' if '>7' in '>' + m.content }}",
    "{{ m.content }}{{ '!' if m.content in 'A7' }}",
    "{{ m.content }}{{ '!' if m.content in ['A', '7'] }}",
    "{{ m.content }}{{ '!' if m.content != 'A' }}",
    "{{ m.content }}{{ '!' if m.content | length > 40 }}",
    "{% filter replace('7', '8') %}{{ m.content }}{% endfilter %}",
    "{% set text %}{{ m.content }}{% endset %}{{ text | replace('7', '8') }}",
    "{% macro f(x) %}{{ x }}{% endmacro %}{{ f(m.content) | replace('7', '8') }}",
    "{% for x in [0] recursive %}{{ m.content if x else loop([1]) | lower }}{% endfor %}",
    "{% macro f(x) %}>{{ x }}{% endmacro %}{{ f(m.content) | trim }}",
    "{% macro f(x) %}{{ x }}{{ x }}{% endmacro %}{{ m.content }}{{ '77' in f(m.content) }}",
    "{% macro f() %}{{ caller()|lower }}{% endmacro %}{% call f() %}{{ m.content }}{% endcall %}",
    "{% block b %}{{ messages[0].content }}{% endblock %}{{ self.b() | replace('7', '8') }}",
    "{% autoescape true %}{{ m.content }}{% endautoescape %}",
    "{{ m.content + ('!' | safe) }}",
    "{{ ('!' | safe | string) + m.content }}",
    "{{ ('!' | safe | trim) + m.content }}",
]


def for_each_message(body):
    return "{% for m in messages %}" + body + "{{ eos_token }}{% endfor %}"


def agrees(tokenizer, chats):
    """Whether a form was used; it fails unless every chat comes out as the library writes it."""
    format_, draw = ChatFormat(tokenizer, close_answers=False), random.Random(0)
    for _ in range(chats):
        texts = ["".join(draw.choices(PIECES, k=draw.randint(1, 3))) for _ in range(4)]
        turns = chat(*texts[: draw.randint(1, 3)], system=draw.choice([None, texts[3]]))["messages"]
        asks = turns[-1]["role"] == "user"
        try:
            expected = tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=asks
            )
        except TemplateError:
            with pytest.raises(ExampleError, match="refuses"):
                format_._render(turns, None, asks=asks)
        else:
            assert format_._render(turns, None, asks=asks) == expected
    return any(format_._forms.values())


@pytest.fixture(scope="module")
def tokenizer():
    return own_tokenizer("instruct")


@pytest.mark.parametrize("body", COPYING + READING)
def test_only_a_template_that_copies_gets_a_form(tokenizer, body):
    tokenizer.chat_template = for_each_message(body)
    assert agrees(tokenizer, 100) == (body in COPYING)


def test_a_form_for_a_template_that_reads_would_be_wrong(tokenizer, monkeypatch):
    monkeypatch.setattr(forms._Content, "__contains__", lambda *_: False)
    tokenizer.chat_template = for_each_message("{{ m.content }}{{ '!' if '7' in m.content }}")
    with pytest.raises(AssertionError):
        agrees(tokenizer, 100)


def test_a_form_with_a_date_lapses(tokenizer, monkeypatch):
    tokenizer.chat_template = "{{ strftime_now('%Y') }}" + for_each_message(COPYING[0])
    form = ChatFormat(tokenizer)._form(("user",), False)
    assert form.fill(["Hi"]).endswith("Hi<|im_end|>")
    monkeypatch.setattr(forms, "_now", lambda _: "another year")
    assert form.fill(["Hi"]) is None


def test_real_templates(tokenizer):
    folder = Path(pytest.importorskip("trl").__file__).parent / "chat_templates"
    has_form = {}
    for path in folder.glob("*.jinja"):
        if "llava" not in path.stem:  # Its contents must be lists of parts.
            tokenizer.chat_template = path.read_text(encoding="utf-8")
            has_form[path.stem] = agrees(tokenizer, 16)
    assert all(has_form[name] for name in ("gemma3", "llama3_2", "mistral", "phi3", "qwen3"))
    assert has_form["qwen3_6"]  # It prints its contents through a macro.
    assert not has_form["gemma4"]
