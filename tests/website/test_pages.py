"""What the real site's HTML holds."""

from importlib import import_module

import pytest

from tests.chapters import CHAPTERS
from tests.website.built import broken_links, read
from website.building import ROOT
from website.chapters import SLIDER_NOTE

PACKAGES = sorted(ROOT.glob("course_utils/**/__init__.py"))


def test_every_link_anchor_and_picture_leads_somewhere(site):
    assert broken_links(site) == []


def test_the_link_checker_can_fail(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (tmp_path / "beside.html").touch()
    (site / "b.html").write_text('<h1 id="here">', encoding="utf-8")
    good = ["b.html", "b.html#here", "#", "https://example.invalid/"]
    bad = ["c.html", "b.html#gone", "#here", "../beside.html"]
    loaded = ["gone.png", "https://example.invalid/a.png"]
    tags = [*map('<a href="{}"></a>'.format, good + bad), *map('<img src="{}">'.format, loaded)]
    (site / "a.html").write_text("".join(tags), encoding="utf-8")
    assert broken_links(site) == [("a.html", address) for address in sorted(bad + loaded)]


def test_the_sidebar_has_every_page_and_the_chapters_in_order(site):
    menu = [link["href"] for link in read(site / "index.html").select(".sidebar-tree a")]
    docs = {f"docs/{page.stem}.html" for page in ROOT.glob("docs/*.md")}
    assert docs | {"data/README.html", "CHANGELOG.html", "api/index.html"} <= set(menu)
    assert menu[:3] == [f"docs/{name}.html" for name in ("symptoms", "rules", "glossary")]
    assert menu[3 : 3 + len(CHAPTERS)] == [f"notebooks/{name}.html" for name in CHAPTERS]


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_keeps_its_pictures_tables_and_folds(site, name):
    page, cells = read(site / f"notebooks/{name}.html").article, CHAPTERS[name].cells
    outputs = [out for cell in cells for out in cell.get("outputs", []) if "data" in out]
    assert outputs, "The chapter is stored without its outputs, and so would be its page."
    alts = [out.metadata["image/png"]["alt"] for out in outputs if "image/png" in out.data]
    shown = [picture["alt"] for picture in page.select(".cell_output img")]
    assert [alt.split() for alt in shown] == [alt.split() for alt in alts]
    tables = sum(out.data.get("text/html", "").count("<table") for out in outputs)
    assert len(page.select(".cell_output table")) == tables

    folds = page.select("details:not(.needs-kernel)")
    assert len(folds) == sum(cell.source.count("<details") for cell in cells)
    assert not [fold for fold in folds if "```" in fold.text or fold.select("h2, h3, .cell")]
    tags = [tag for cell in cells for tag in cell.metadata.get("tags", [])]
    assert sum(bool(fold.select(".highlight-python")) for fold in folds) >= tags.count("solution")
    assert page.text.count(SLIDER_NOTE) == tags.count("slider")


@pytest.mark.parametrize("module", PACKAGES, ids=lambda module: module.parent.name)
def test_the_reference_has_each_public_name(site, module):
    dotted = ".".join(module.parent.relative_to(ROOT).parts)
    names = getattr(import_module(dotted), "__all__", [])
    page = site / f"api/{dotted.partition('.')[2] or 'index'}.html"
    assert page.exists() == bool(names)
    if names:
        found = read(page).article.select("dt .sig-name, p > a > code.py-obj")
        assert set(names) <= {tag.text for tag in found}


def test_a_docstring_keeps_its_code_its_arguments_and_its_matrix(site):
    page = read(site / "api/index.html")
    encode, rollout = (
        page.find(id=f"course_utils.{name}").find_next_sibling()
        for name in ("encode", "make_rollout")
    )
    assert encode.p.code.text == "input_ids"
    assert [item.code.text for item in encode.select("li")][:2] == ["dataset", "tokenizer"]
    assert "\n[8]      [2]           0 8 2 0" in rollout.pre.text
