"""The builder's guards and rarer cases, on a repository of a few lines."""

import base64
import io

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image

from tests.website.built import broken_links, read
from website import SiteError
from website.__main__ import main
from website.building import build
from website.chapters import SLIDER_NOTE
from website.publishing import RECEIPT, publish

README = """# Front

[licence](LICENSE), [run](.ci/run), [folder](docs/), [notes](NOTES.md#more), [data](rows.bin),
![a dot](docs/dot.png) [![Open it](https://example.invalid/badge.svg)](https://example.invalid/)
`[as typed](LICENSE)`, $RANK and $WORLD_SIZE
"""


def png(colour):
    Image.new("RGB", (4, 4), colour).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


def picture(colour):
    data = {"image/png": base64.b64encode(png(colour)).decode("ascii")}
    return new_output("display_data", data, metadata={"image/png": {"alt": colour}})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != RECEIPT)
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


@pytest.fixture(scope="module")
def small(sphinx, tmp_path_factory):
    cells = [
        new_code_cell("bootstrap()", metadata={"tags": ["install"]}),
        new_markdown_cell("# One\n\n[home](../README.md#front)"),
        new_code_cell("raise SystemExit", outputs=[picture("red"), picture("blue")]),
        new_code_cell("interact(draw)", metadata={"tags": ["slider"]}),
    ]
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    files = {
        "README.md": README,
        "LICENSE": "Free as in ✓",
        "NOTES.md": "# Notes\n\n## More\n\n[script](tool.py)",
        "tool.py": "print(1)",
        ".ci/run": "true",
        "rows.bin": b"\xff\0",
        "docs/dot.png": png("green"),
        "docs/unlisted.md": "# Unlisted",
        "notebooks/01.ipynb": nbformat.writes(notebook),
        "course_utils/__init__.py": "",
    }
    build(site := tmp_path_factory.mktemp("small"), write(tmp_path_factory.mktemp("root"), files))
    return site


def test_links_to_files_that_are_not_pages(small):
    assert broken_links(small) == []
    front = read(small / "index.html").article
    links = {link.text: link["href"] for link in front.select("p a")}
    assert set(links) == {"licence", "run", "folder", "notes", "data", "Open it"}
    assert "Free as in ✓" in read(small / links["licence"]).pre.text
    assert "unlisted.md" in read(small / links["folder"]).pre.text
    assert (small / links["data"]).read_bytes() == b"\xff\0"
    assert (small / front.img["src"]).read_bytes() == png("green")
    assert "[as typed](LICENSE), $RANK and $WORLD_SIZE" in front.text


def test_a_page_that_nothing_links_to_is_in_the_sidebar(small):
    assert "Unlisted" in read(small / "index.html").select_one(".sidebar-tree").text


def test_cells_that_need_a_kernel_and_cells_with_two_pictures(small):
    page = read(small / "notebooks/01.html").article
    assert [code.text.strip() for code in page.select("pre")] == [
        "raise SystemExit",
        "interact(draw)",
    ]
    assert [image["alt"] for image in page.select("img")] == ["red", "blue"]
    assert page.details.summary.text == SLIDER_NOTE


def test_a_warning_fails_the_build_and_leaves_the_earlier_site(sphinx, tmp_path):
    publish(write(tmp_path / "earlier", {"index.html": "earlier"}), tmp_path / "site")
    files = {
        "README.md": "# Front\n\n[a](gone.md) [b](docs/a.md#nowhere)",
        "docs/a.md": "# A",
        "course_utils/__init__.py": "",
    }
    with pytest.raises(SiteError, match=r"(?s)gone\.md.*nowhere"):
        build(tmp_path / "site", write(tmp_path / "root", files))
    assert contents(tmp_path / "site") == {"index.html": "earlier"}


@pytest.mark.parametrize("target", [".", "index.html"])
def test_someone_elses_folder_or_file_is_refused(sphinx, tmp_path, capsys, target):
    write(tmp_path, {"index.html": "mine"})
    assert main([str(tmp_path / target)]) == 1
    assert "Name a new folder" in capsys.readouterr().err
    assert contents(tmp_path) == {"index.html": "mine"}


def test_a_second_build_replaces_only_what_the_first_wrote(tmp_path):
    site = tmp_path / "site"
    publish(write(tmp_path / "1", {"index.html": "1", "docs/old.html": "1"}), site)
    write(site, {"docs/mine.html": "mine"})
    publish(write(tmp_path / "2", {"index.html": "2"}), site)
    assert contents(site) == {"index.html": "2", "docs/mine.html": "mine"}
    with pytest.raises(SiteError, match="would overwrite"):
        publish(write(tmp_path / "3", {"index.html": "3", "docs/mine.html": "3"}), site)
    assert contents(site) == {"index.html": "2", "docs/mine.html": "mine"}
