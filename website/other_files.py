"""Pages for the linked files that are not pages, such as the licence."""

from pathlib import Path

_LANGUAGES = {".py": "python", ".toml": "toml", ".yml": "yaml", ".yaml": "yaml"}
_MOST_BYTES = 100_000


def is_readable(path: Path) -> bool:
    """Whether it is a short text. Anything else is shown as a picture or given as a download."""
    if path.suffix == ".svg" or path.stat().st_size > _MOST_BYTES:
        return False
    try:
        return "\0" not in path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return False


def as_page(path: Path, root: Path) -> str:
    if path.is_dir():
        names = (child.name for child in path.iterdir() if not child.name.startswith((".", "__")))
        text = "\n".join(sorted(names))
    else:
        text = path.read_text(encoding="utf-8")
    fence, language = "`" * 8, _LANGUAGES.get(path.suffix, "text")
    return f"# `{path.relative_to(root).as_posix()}`\n\n{fence}{language}\n{text}\n{fence}\n"
