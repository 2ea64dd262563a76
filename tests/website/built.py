"""Reading built HTML, and finding what in it leads nowhere."""

from urllib.parse import unquote, urlsplit

import pytest

BeautifulSoup = pytest.importorskip("bs4").BeautifulSoup


def read(page):
    return BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")


def broken_links(site):
    """Each link, anchor or picture that is missing, and anything loaded from another host."""
    site = site.resolve()
    pages = {page: read(page) for page in site.rglob("*.html")}
    anchors = {page: {tag["id"] for tag in html.select("[id]")} for page, html in pages.items()}

    def works(page, tag, address):
        url = urlsplit(address)
        if url.scheme or url.netloc:
            return tag.name == "a"
        target = (page.parent / unquote(url.path)).resolve() if url.path else page
        if not (target.is_file() and target.is_relative_to(site)):
            return False
        return not url.fragment or unquote(url.fragment) in anchors.get(target, ())

    return sorted(
        (page.relative_to(site).as_posix(), address)
        for page, html in pages.items()
        for tag in html.select("[href], [src], [srcset]")
        if not works(page, tag, address := tag.get("href", tag.get("src", tag.get("srcset"))))
    )
