"""The real site in a real browser."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.browser import chromium, keep_to, screenshot

expect = pytest.importorskip("playwright.sync_api").expect

SCREENS = {"desktop": {"width": 1366, "height": 900}, "phone": {"width": 375, "height": 800}}
LOOKS = [(screen, scheme) for screen in SCREENS for scheme in ("light", "dark")]
FAINT_TEXT = Path(__file__).with_name("faint_text.js").read_text(encoding="utf-8")
READ_CLOSELY = "article :is(.cell, table, details)"
# On a phone the theme scrolls `.content`, and the page itself would always seem to fit.
OVERFLOW = """Math.max(...[...document.querySelectorAll("html, .content")]
    .map(box => box.scrollWidth - box.clientWidth))"""
UNDRAWN = "[...document.images].filter(image => !image.naturalWidth).map(image => image.src)"
CHAPTER = "notebooks/04_pad_and_eos.html"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def origin(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def watched(browser, origin):
    """A page, and a function that gives all that has gone wrong in it."""
    page, trouble = browser.new_page(base_url=origin, reduced_motion="reduce"), []
    outside = keep_to(page, origin)
    page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("requestfailed", lambda request: trouble.append(request.url))
    page.on("response", lambda reply: reply.status >= 400 and trouble.append(reply.url))
    yield page, lambda: trouble + outside
    page.close()


@pytest.fixture(params=LOOKS, ids="-".join)
def look(request):
    return request.param


@pytest.fixture
def page(watched, look):
    page, trouble = watched
    dress(page, *look)
    yield page
    assert trouble() == []


def dress(page, screen, scheme):
    page.set_viewport_size(SCREENS[screen])
    page.emulate_media(color_scheme=scheme)


def test_every_page_fits_is_legible_and_loads_cleanly(site, watched):
    page, trouble = watched
    for name in sorted(path.relative_to(site).as_posix() for path in site.rglob("*.html")):
        page.goto(name)
        page.add_style_tag(content="* { transition: none !important }")  # Measure the end state.
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        for look in LOOKS:
            dress(page, *look)
            assert page.evaluate(OVERFLOW) <= 0, (name, look)
            assert page.evaluate(FAINT_TEXT, READ_CLOSELY) == [], (name, look)
        assert page.evaluate(UNDRAWN) + trouble() == [], name


def test_those_checks_can_fail(watched):
    page, trouble = watched
    dress(page, "phone", "dark")
    page.goto(CHAPTER)
    page.add_style_tag(content="td { color: #333 !important } h1 { width: 500px }")
    with page.expect_response("**/gone.png"):
        page.evaluate("document.body.append(Object.assign(new Image(), {src: 'gone.png'}))")
    assert page.evaluate(UNDRAWN)
    assert page.evaluate(OVERFLOW) > 0
    assert page.evaluate(FAINT_TEXT, READ_CLOSELY)
    assert any(line.endswith("gone.png") for line in trouble())


def test_a_folded_answer_opens_on_a_click(page, look):
    page.goto(CHAPTER)
    answer = page.locator("details").first
    solution = page.locator("details", has_text="Solution").first
    for name, fold, inside in (("answer", answer, "p"), ("solution", solution, "pre")):
        expect(fold.locator(inside).first).to_be_hidden()
        fold.locator("summary").click()
        expect(fold.locator(inside).first).to_be_visible()
        fold.evaluate("fold => fold.scrollIntoView({block: 'center', behavior: 'instant'})")
        screenshot(page, "-".join(("site", name, *look)))


def test_search_finds_a_symptom(page, look):
    page.goto("index.html")
    screenshot(page, "-".join(("site-front", *look)))
    if look[0] == "phone":
        page.locator(".mobile-header .nav-overlay-icon").click()
    page.get_by_placeholder("Search").fill("never stops")
    page.keyboard.press("Enter")
    expect(page.locator(".search-summary")).to_contain_text("finished", timeout=20_000)
    found = [link.get_attribute("href") for link in page.locator(".search li > a").all()]
    assert set(found[:2]) == {"docs/symptoms.html", CHAPTER}
    page.wait_for_load_state("networkidle")
    assert page.evaluate(OVERFLOW) <= 0
    screenshot(page, "-".join(("site-search", *look)))


def test_the_reference_shows_a_signature(page, look):
    page.goto("api/index.html#course_utils.encode")
    signature = page.locator("[id='course_utils.encode']")
    expect(signature).to_be_in_viewport()
    for part in ("encode(", "tokenizer: PreTrainedTokenizerBase", "max_length: int", "= 'error'"):
        expect(signature).to_contain_text(part)
    screenshot(page, "-".join(("site-api", *look)))
