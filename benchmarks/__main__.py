"""Run benchmarks: `python -m benchmarks [NAME ...]`. With no name, all of them."""

import sys
from importlib import import_module

from benchmarks import quieten
from benchmarks.public_data import MissingData

NAMES = (
    "encoding",
    "tokenizing",
    "windows",
    "generation",
    "packing",
    "training",
    "planning",
    "auditing",
    "reading",
    "calls",
    "commands",
)


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {sorted(unknown)}. Choose from {NAMES}.")
    quieten()
    for name in sys.argv[1:] or NAMES:
        print(f"\n# {name}")
        try:
            import_module(f"benchmarks.{name}").main()
        except MissingData as reason:
            print(f"Skipped: {reason}")


if __name__ == "__main__":
    main()
