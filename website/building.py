"""The steps of one build."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from website import SiteError
from website.publishing import earlier_files, publish
from website.staging import stage

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


def build(folder: Path, root: Path = ROOT) -> None:
    """Build the repository at `root` into `folder`, which changes only if the build succeeds."""
    if missing := [name for name in ("sphinx", "myst_nb", "furo") if not find_spec(name)]:
        raise SiteError(f"It needs {', '.join(missing)}: run `python course.py site`.")
    earlier_files(folder)  # Refuse someone else's folder before the work, not after it.
    with TemporaryDirectory(prefix="course-site-") as name:
        work = Path(name).resolve()
        stage(root, work / "source")
        _run_sphinx(work)
        publish(work / "html", folder)


def _run_sphinx(work: Path) -> None:
    options = ["--quiet", "--fail-on-warning", "--conf-dir", str(HERE), "--doctree-dir", "doctrees"]
    command = [sys.executable, "-X", "utf8", "-m", "sphinx", *options, "source", "html"]
    done = subprocess.run(
        command, cwd=work, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        # The copies are about to vanish, and have the same names as the files to mend.
        said = (done.stdout + done.stderr).replace(str(work / "source" / "_")[:-1], "")
        raise SiteError(f"Sphinx says (index.md is README.md):\n{said.strip()}")
