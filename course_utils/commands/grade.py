"""Check the exercises in learners' notebooks. This RUNS THEIR CODE, with your rights and files."""

import argparse
import ast
import json
import re
import sys
from collections import Counter
from pathlib import Path

from course_utils.commands import CommandError
from course_utils.core.escaping import printable

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "notebooks", nargs="+", type=Path, metavar="NOTEBOOK", help="files, or folders of them"
    )
    parser.add_argument(
        "--whole", action="store_true", help="run the experiments before the exercises too"
    )
    parser.add_argument(
        "--timeout", type=int, metavar="SECONDS", help="for a cell (default: 60; 900 with --whole)"
    )


def run(options: argparse.Namespace) -> int:
    """0 if every exercise passed, and 1 if not."""
    seconds = (900 if options.whole else 60) if options.timeout is None else options.timeout
    if seconds < 1:
        raise CommandError(f"--timeout is {seconds}. Give 1 second or more.")
    notebooks = _find_notebooks(options.notebooks)
    print("This runs the code in each notebook, with your rights and your files.", file=sys.stderr)
    width = max(len(_line(path)) for path in [*notebooks, "notebook"])
    print(f"{'notebook':{width}}  {'exercise':26}  {'result':13}  detail")
    counts: Counter[str] = Counter()
    for path in notebooks:
        for name, status, detail in _grade(path, options.whole, seconds):
            row = f"{_line(path):{width}}  {name:26}  {status:13}  {_line(detail)[:160]}"
            print(row.rstrip(), flush=True)
            counts[status] += 1
    print(", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
    return 0 if set(counts) - {"no exercises"} == {"passed"} else 1


def _find_notebooks(given: list[Path]) -> list[Path]:
    found = []
    for path in (path.expanduser() for path in given):
        inside = [
            notebook
            for notebook in sorted(path.rglob("*.ipynb"))
            # Jupyter's backups, and the "._" twins that a Mac leaves on a stick.
            if not any(part.startswith(".") for part in notebook.relative_to(path).parts)
        ]
        if not (inside or path.is_file()):
            raise CommandError(f"There is no notebook at {path}.")
        found += inside or [path]
    return found


def _grade(path: Path, whole: bool, seconds: int) -> list[tuple[str, str, str]]:
    from course_utils.commands.kernel import fresh_kernel
    from course_utils.exercises import BY_CHAPTER

    try:
        cells = json.loads(path.read_bytes())["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        return [("", "unreadable", f"not a whole .ipynb file ({error})")]

    def cells_with(name: str) -> list[int]:
        mention = re.compile(rf"\bdef {name}\b|\bcheck\({name}\)")
        return [number for number, source in enumerate(code) if mention.search(source)]

    # By content, since learners rename their files.
    names = max(BY_CHAPTER, key=lambda names: sum(bool(cells_with(name)) for name in names))
    first = min((number for name in names for number in cells_with(name)), default=None)
    if first is None:
        return [("", "no exercises", "")]

    rows: list[tuple[str, str, str]] = []
    errors = {}
    with fresh_kernel(seconds) as kernel:
        for number, source in enumerate(code):
            for piece in [source] if whole or number >= first else _definitions(source):
                _, errors[number] = kernel.run(piece)
        for name in names:
            is_defined, _ = kernel.run("", f"{name!r} in globals()")
            verdict, failure = kernel.run(
                f"import course_utils.exercises as _e\n_verdict = _e.check({name}, {name!r})",
                "(_verdict.status, _verdict.report)",
            )
            if is_defined is False:
                causes = list(filter(None, (errors.get(number) for number in cells_with(name))))
                rows.append((name, "not defined", causes[-1] if causes else ""))
            elif failure:
                rows.append((name, "failed", failure))
            else:
                status, report = verdict
                detail = report.partition(f"{name} ")[2] if status == "failed" else ""
                rows.append((name, status, detail))
    return rows


def _definitions(source: str) -> list[str]:
    """A cell's imports, functions, classes and constants, which an answer may use."""
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):
        return []
    return [
        ast.unparse(statement)
        for statement in statements
        if isinstance(statement, _DEFINITIONS)
        or (
            isinstance(statement, ast.Assign)
            and not any(isinstance(node, ast.Call) for node in ast.walk(statement))
        )
    ]


def _line(text: object) -> str:
    return printable(" ".join(str(text).split()))
