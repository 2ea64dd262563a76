"""Run chapters without saving them, and print their time, peak memory and claims."""

import argparse
import json
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbformat import NotebookNode

from benchmarks import public_data
from benchmarks.timing import watch_memory
from course_utils import paths
from course_utils.lab.claims import FAILS, HOLDS
from tools.run_notebooks import execute, tidy

# For each chapter, the public counterpart of each setting that names bundled data.
PUBLIC: dict[str, dict[str, Callable[[], public_data.Rows]]] = {
    "00": {"DATA": public_data.dolly},
    "01": {"DATA": public_data.xquad},
    "02": {"DATA": public_data.xquad, "PROSE": public_data.wikitext_articles},
    "03": {"DATA": public_data.xquad, "STORIES": public_data.squality},
    "04": {"DATA": public_data.dolly},
    "05": {"DATA": public_data.oasst},
    "06": {"DATA": public_data.dolly},
    "07": {"DATA": public_data.dolly_openings},
    "08": {"DATA": public_data.dolly},
    "09": {"DATA": public_data.dolly},
    "10": {"DATA": public_data.dolly},
    "11": {"DATA": public_data.dolly},
    "12": {"DATA": public_data.dolly},
    "13": {"DATA": public_data.dolly},
}

# Fewer steps and examples, so that a CPU can go through the code and the models of the gpu size.
BRIEF = {
    "00": "STEPS, HELD_OUT = 2, 8",
    "01": "QUESTIONS = 24",
    "02": "QUESTIONS, STEPS = 8, 2",
    "03": "QUESTIONS, ARTICLES, SUMMARIES = 8, 1, 2",
    "04": "STEPS, HELD_OUT = 2, 3",
    "05": "STEPS, HELD_OUT = 2, 3",
    "06": "EXAMPLES = 8",
    "07": "STEPS = 2",
    "08": "RACED, TRAINED = 8, 12",
    "09": "STEPS = 2",
    "10": "EXAMPLES, EPOCHS, STEPS = 8, 1, 6",
    "11": "STEPS = 1",
    "12": "EXAMPLES, HELD_OUT = 12, 4",
    "13": "MOST_EXAMPLES, HELD_OUT, EXAMPLES_PER_UPDATE = 6, 3, 3",
}


def measure(notebook: NotebookNode) -> str:
    watched, started = [], time.perf_counter()
    with ExitStack() as stack:
        execute(notebook, lambda pid: watched.append(stack.enter_context(watch_memory(pid))))
    return f"{time.perf_counter() - started:.0f} s, {watched[0].peak / 1e9:.1f} GB"


def report(notebook: NotebookNode, everything: bool) -> None:
    tidy(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    texts = [
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs
    ]
    lines = [line for text in texts for line in text.splitlines()]
    failed = [line for line in lines if line.startswith(FAILS)]
    print(f"  {sum(line.startswith(HOLDS) for line in lines)} claims hold, {len(failed)} do not")
    for line in lines if everything else failed:
        print(f"  {line}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chapters", description=__doc__)
    parser.add_argument("chapters", nargs="*", metavar="NN", help="default: all")
    parser.add_argument("--public", action="store_true", help="use public data, not the bundled")
    parser.add_argument("--outputs", action="store_true", help="print every output as text")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="override a setting"
    )
    parser.add_argument(
        "--rehearse-gpu", action="store_true", help="the gpu size, with few steps and two seeds"
    )
    options = parser.parse_args()
    if options.rehearse_gpu:
        os.environ["FT_COURSE_SIZE"] = "gpu"
    os.environ["FT_COURSE_STRICT"] = "0"  # Count the claims that fail, and go on.
    for path in paths.chapters(options.chapters):
        notebook, overrides = nbformat.read(path, as_version=4), list(options.set)
        if options.rehearse_gpu:
            overrides[:0] = ["run = lab.Run(run.size, run.seeds[:2])", BRIEF[path.name[:2]]]
        with TemporaryDirectory() as scratch:
            for name, read in PUBLIC[path.name[:2]].items() if options.public else ():
                data = Path(scratch) / f"{name}.jsonl"
                data.write_text("\n".join(map(json.dumps, read())), encoding="utf-8")
                overrides.append(f"{name} = {str(data)!r}")
            (settings,) = (c for c in notebook.cells if "settings" in c.metadata.get("tags", []))
            settings.source = "\n".join([settings.source, *overrides])
            print(f"{path.stem}: {measure(notebook)}", flush=True)
        report(notebook, options.outputs)


if __name__ == "__main__":
    try:
        main()
    except public_data.MissingData as reason:
        raise SystemExit(f"Skipped: {reason}") from None
