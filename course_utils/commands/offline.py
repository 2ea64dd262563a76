"""The options that make a command, and the kernels that it starts, use no network."""

import argparse
import os
from pathlib import Path

from course_utils.commands import CommandError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--offline", action="store_true", help="use only the models already on this machine"
    )
    parser.add_argument(
        "--models", type=Path, metavar="DIR", help="use only the models of `prefetch --to DIR`"
    )


def apply(options: argparse.Namespace) -> None:
    """The Hub's client reads these when it is imported, so this must come first."""
    if options.models:
        folder = options.models.expanduser().resolve()
        if not any(folder.glob("models--*")):
            raise CommandError(
                f"There are no models in {folder}. Name the folder that "
                "`ft-course prefetch --to` filled: it holds folders called models--..."
            )
        os.environ["HF_HUB_CACHE"] = str(folder)
    if options.models or options.offline:
        os.environ["HF_HUB_OFFLINE"] = "1"
