import subprocess
import sys

import pytest

from website.building import ROOT


@pytest.fixture(scope="session")
def sphinx():
    for name in ("sphinx", "myst_nb", "furo"):
        pytest.importorskip(name, reason=f"{name} is missing: install the `site` extra.")


@pytest.fixture(scope="session")
def site(sphinx, tmp_path_factory):
    """The real site, built once by the real command."""
    folder = tmp_path_factory.mktemp("site") / "the sit€"
    subprocess.run([sys.executable, "-m", "website", folder], cwd=ROOT, check=True)
    return folder
