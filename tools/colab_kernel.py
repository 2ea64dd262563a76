"""Run chapters as Colab would: `colab_kernel.py FOLDER NOTEBOOK...`, inside Colab's packages.

The first chapter's set-up cell installs the course, and the same kernel goes on with no restart.
"""

import importlib.util
import os
import sys
import time

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

# Colab's kernel has these loaded before the first cell, so upgrading one would need a restart.
_BEFORE = """
import chardet, ipywidgets, matplotlib, numpy, pandas, requests
from importlib.metadata import distributions as _distributions
_before = {package.name: package.version for package in _distributions()}
"""
_AFTER = """
_changed = {p.name for p in _distributions() if _before.get(p.name, p.version) != p.version}
assert _changed <= {"peft", "chardet"}, f"The set-up cell replaced {_changed}"
from course_utils.examples.decoding import decode as _decode
assert _decode("Où est le café? Déjà fermé.".encode("cp1252"), None).endswith("fermé.")
"""


def run(path: str, folder: str) -> list[str]:
    """The errors, those inside sliders included. What goes to stderr is only printed."""
    notebook = nbformat.read(path, as_version=4)
    before, after = map(nbformat.v4.new_code_cell, (_BEFORE, _AFTER))
    place = [cell.id for cell in notebook.cells].index("install")
    notebook.cells[place : place + 1] = [before, notebook.cells[place], after]
    # With no folders to look in, the kernel is this interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    try:
        NotebookClient(notebook, manager, timeout=3600).execute(cwd=folder, cleanup_kc=True)
    except CellExecutionError as error:
        return [str(error)]
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    for saved in notebook.metadata.get("widgets", {}).values():
        for widget in saved["state"].values():  # A slider keeps its errors to itself.
            outputs += widget["state"].get("outputs", [])
    for output in outputs:
        if output.get("name") == "stderr":
            print(f"  on stderr: {output['text'][:300]}")
    return [output["evalue"] for output in outputs if output["output_type"] == "error"]


def main(folder: str, *paths: str) -> int:
    if importlib.util.find_spec("course_utils"):
        sys.exit("The course is installed here already, so the set-up cell would not be tested.")
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # Or this ipykernel warns at each start.
    failures = 0
    for path in paths:
        started, errors = time.perf_counter(), run(path, folder)
        verdict = "FAILED" if errors else "passed"
        name, seconds = path.rpartition(os.sep)[2], time.perf_counter() - started
        print(f"{name}: {verdict} in {seconds:.0f} s", *errors, sep="\n", flush=True)
        failures += bool(errors)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
