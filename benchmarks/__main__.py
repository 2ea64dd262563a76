"""Run benchmarks: `python -m benchmarks [NAME ...]`. With no name, all of them."""

import subprocess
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


def run(name: str) -> None:
    quieten()
    print(f"\n# {name}")
    try:
        import_module(f"benchmarks.{name}").main()
    except MissingData as reason:
        print(f"Skipped: {reason}")


def main() -> None:
    names = sys.argv[1:] or NAMES
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {sorted(unknown)}. Choose from {NAMES}.")
    if len(names) == 1:
        run(names[0])
        return
    # Each in a new process: after a `num_proc`, `datasets` leaves the tokenizer on one core.
    for name in names:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main()
