"""`python -m website [DIR]`"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from website import SiteError
from website.building import ROOT, build


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m website", description="Build the course as a static site."
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=ROOT / "build" / "site",
        metavar="DIR",
        help="a new or empty folder, or one from an earlier build (default: build/site)",
    )
    folder = parser.parse_args(arguments).folder.expanduser().resolve()
    try:
        build(folder)
    except (SiteError, OSError) as error:
        print(f"The site was not built. {error}", file=sys.stderr)
        return 1
    print(f"The site is built. Open {(folder / 'index.html').as_uri()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
