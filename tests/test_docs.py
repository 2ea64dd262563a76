import re

import pytest

from course_utils import paths
from course_utils.examples import load_examples
from tests.chapters import CHAPTERS, python_blocks
from tests.support import own_tokenizer, tiny_model
from tools.run_notebooks import FRONT_PICTURE, front_picture

ROOT = paths.NOTEBOOKS.parent
PAGES = [ROOT / "README.md", paths.DATA / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_CODE = [page for page in PAGES if python_blocks(page.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset, tokenizer = load_examples("chats")["train"].take(2), own_tokenizer("instruct")
    dataset.to_json("examples.jsonl")
    given = {"model": tiny_model(tokenizer=tokenizer), "tokenizer": tokenizer, "dataset": dataset}
    names = dict(given)
    for code in python_blocks(page.read_text(encoding="utf-8")):
        exec(code, names)
    assert set(names) > {*given, "__builtins__"}


def test_the_readmes_picture_is_the_chapters_own():
    assert FRONT_PICTURE.read_bytes() == front_picture(CHAPTERS["04_pad_and_eos"])
