"""Moving a finished site into place without touching a file that no build wrote."""

import shutil
from pathlib import Path

from website import SiteError

RECEIPT = ".course-site-files"


def earlier_files(folder: Path) -> set[str]:
    """What an earlier build wrote in `folder`. A folder that is someone else's is refused."""
    if (folder / RECEIPT).is_file():
        return set((folder / RECEIPT).read_text(encoding="utf-8").splitlines())
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SiteError(f"{folder} is not empty, and no build made it. Name a new folder.")
    return set()


def publish(site: Path, folder: Path) -> None:
    """Replace the earlier build. Files added since, such as `.git` or `CNAME`, stay."""
    earlier, present, new = earlier_files(folder), _files(folder), _files(site)
    if clashes := sorted((present - earlier) & new):
        raise SiteError(f"It would overwrite {folder / clashes[0]}, which no build wrote.")
    folder.mkdir(parents=True, exist_ok=True)
    _write_receipt(folder, earlier | new)  # First, so that an interrupted copy can be repeated.
    shutil.copytree(site, folder, dirs_exist_ok=True)
    for name in (present & earlier) - new:
        (folder / name).unlink()
    _write_receipt(folder, new)


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _write_receipt(folder: Path, names: set[str]) -> None:
    (folder / RECEIPT).write_text("\n".join(sorted(names)) + "\n", encoding="utf-8")
