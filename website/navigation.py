"""The sidebar. Every page is in it: one that no group names is a guide."""

from fnmatch import fnmatch

_GUIDES = "Guides"
_GROUPS = {
    "Look it up": ["docs/symptoms.md", "docs/rules.md", "docs/glossary.md"],
    "Chapters": ["notebooks/*"],
    "Run and teach": ["docs/install.md", "docs/colab.md", "docs/instructors.md", "docs/class*.md"],
    _GUIDES: [],
    "API reference": ["api/index.md", "api/*"],
    "About": [
        "docs/results.md",
        "docs/benchmarks.md",
        "data/README.md",
        "docs/contributing.md",
        "CHANGELOG.md",
    ],
}


def menu(names: list[str], readme: str) -> str:
    """Hidden tables of contents, to put after the front page's text."""
    left = list(names)
    groups: dict[str, list[str]] = {caption: [] for caption in _GROUPS}
    for caption, patterns in _GROUPS.items():
        for pattern in patterns:
            groups[caption] += [name for name in left if fnmatch(name, pattern)]
            left = [name for name in left if not fnmatch(name, pattern)]
    # The order of the README's closing table of pages, and then any that it lacks.
    groups[_GUIDES] = sorted(left, key=lambda name: (name not in readme, readme.rfind(name)))
    return "".join(
        f"\n\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n" + "\n".join(pages) + "\n```\n"
        for caption, pages in groups.items()
        if pages
    )
