"""Where the notebooks and the data are: inside the package in a wheel, beside it in a clone."""

from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

DATA = _ROOT / "data"
NOTEBOOKS = _ROOT / "notebooks"


def chapters(numbers: Iterable[str] = ()) -> list[Path]:
    """The notebooks with these numbers, such as "4" or "04", in order. With none, all of them."""
    every = {path.name[:2]: path for path in sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))}
    wanted = {number.zfill(2) for number in numbers} or set(every)
    if unknown := wanted - set(every):
        raise ValueError(f"There is no chapter {min(unknown)!r}. They are 00 to {max(every)}.")
    return [every[number] for number in sorted(wanted)]
