"""A learner's way through one chapter, in real JupyterLab in a real browser."""

import re

import nbformat
import pytest

from tests.browser import chromium, keep_to, screenshot
from tests.chapters import CHAPTERS, python_blocks
from tests.website.lab_server import started

expect = pytest.importorskip("playwright.sync_api").expect

NAME = "06_padding_sides"
CELLS = CHAPTERS[NAME].cells
WRONG = "def last_real_index(mask):\n    return sum(mask) - 1\n"
HINT = "Hint: The mask's sum finds the end only if no padding is on the left."
PATIENCE, WHOLE_CHAPTER = 60_000, 900_000  # In milliseconds.


def first(tag):
    return [tag in cell.metadata.get("tags", []) for cell in CELLS].index(True)


@pytest.fixture
def page(tmp_path):
    with chromium() as browser, started(tmp_path / "course", tmp_path) as (origin, token):
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        page.set_default_timeout(PATIENCE)
        outside = keep_to(page, origin)
        assert page.request.get(f"{origin}/api/contents").status == 403  # It wants its token.
        page.goto(f"{origin}/lab?token={token}")
        yield page
        assert outside == []


def choose(page, menu, *items):
    page.get_by_role("menubar").get_by_text(menu, exact=True).click()
    for item in items:
        page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def bring(page, index):
    """A cell is drawn only when it is near the screen."""
    cell = page.locator(".jp-Notebook:visible .jp-Cell").nth(index)
    cell.evaluate("cell => cell.scrollIntoView({block: 'center'})")
    return cell


def open_chapter(page):
    page.locator(".jp-DirListing-item", has_text=NAME).dblclick()
    expect(page.get_by_role("heading", name="06 · Padding sides")).to_be_visible(timeout=PATIENCE)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle", timeout=PATIENCE)


def run_all(page, file):
    choose(page, "Run", "Run All Cells")
    waiting = page.locator(".jp-Notebook:visible .jp-InputPrompt", has_text="[*]")
    waiting.first.wait_for(state="attached")
    expect(waiting).to_have_count(0, timeout=WHOLE_CHAPTER)

    # The saved file has every output, drawn yet or not.
    with page.expect_response(lambda reply: reply.request.method == "PUT" and NAME in reply.url):
        choose(page, "File", "Save Notebook")
    code = [cell for cell in nbformat.read(file, 4).cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    # Not stderr, where the Hub's client may speak during a first download.
    assert [output for output in outputs if output.output_type == "error"] == []
    assert [cell.execution_count for cell in code] == [*range(1, len(code) + 1)]


def move_slider(page):
    cell = bring(page, first("slider"))
    picture, handle = cell.locator(".widget-output img"), cell.get_by_role("slider").first
    before = picture.get_attribute("src")
    at_end = handle.get_attribute("aria-valuenow") == handle.get_attribute("aria-valuemax")
    handle.press("ArrowLeft" if at_end else "ArrowRight")
    another = re.compile(f"^(?!{re.escape(before)}$)data:image/png")
    expect(picture).to_have_attribute("src", another, timeout=PATIENCE)
    expect(cell.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)


def answer(page, code):
    cell = bring(page, first("exercise"))
    cell.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(f"{code}\n\ncheck(last_real_index)")
    page.keyboard.press("ControlOrMeta+Enter")
    return cell.locator(".jp-OutputArea")


def test_run_all_then_the_slider_then_an_exercise(page, tmp_path):
    open_chapter(page)
    screenshot(page, "lab-opened-light")
    run_all(page, tmp_path / "course" / f"{NAME}.ipynb")
    move_slider(page)
    screenshot(page, "lab-slider-light")

    verdict = answer(page, WRONG)
    expect(verdict).to_contain_text("✗ last_real_index fails", timeout=PATIENCE)
    expect(verdict).to_contain_text(HINT)
    screenshot(page, "lab-wrong-light")

    choose(page, "Settings", "Theme", "JupyterLab Dark")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false", timeout=PATIENCE)
    fold = bring(page, first("solution"))
    expect(fold.locator("details pre")).to_be_hidden()
    fold.locator("summary").click()
    expect(fold.locator("details pre")).to_be_visible()
    verdict = answer(page, python_blocks(CELLS[first("solution")].source)[0])
    expect(verdict).to_contain_text("✓ last_real_index is right", timeout=PATIENCE)
    expect(verdict).not_to_contain_text("Hint")
    screenshot(page, "lab-solved-dark")
    move_slider(page)
    screenshot(page, "lab-slider-dark")
