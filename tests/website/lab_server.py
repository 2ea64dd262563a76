"""JupyterLab as `ft-course start` opens it, apart from the user's own settings and the network."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from website.building import ROOT

_FOLDERS = (
    "IPYTHONDIR",
    "JUPYTER_CONFIG_DIR",
    "JUPYTER_DATA_DIR",
    "JUPYTER_RUNTIME_DIR",
    "JUPYTERLAB_SETTINGS_DIR",
    "JUPYTERLAB_WORKSPACES_DIR",
)


@contextmanager
def started(course, home):
    """Gives the server's origin, and the token that it chose for itself."""
    environment = os.environ | {name: str(home / name) for name in _FOLDERS}
    origin = f"http://127.0.0.1:{_configure(home)}"
    command, log = [sys.executable, "-m", "course_utils.cli", "start", course], home / "log.txt"
    with log.open("wb") as said:
        server = psutil.Popen(
            command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, stdout=said, stderr=said
        )
    try:
        deadline = time.monotonic() + 120
        while not (token := _token_once_ready(home, origin)):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text("utf-8")
            time.sleep(0.2)
        yield origin, token
    finally:
        _end(server)


def _configure(home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    files = {
        "JUPYTER_CONFIG_DIR/jupyter_lab_config.json": {
            # Containers run their tests as root.
            "ServerApp": {"ip": "127.0.0.1", "port": port, "port_retries": 0, "allow_root": True},
            "LabApp": {
                "open_browser": False,
                "news_url": None,
                "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
                "extension_manager": "readonly",
            },
        },
        "JUPYTERLAB_SETTINGS_DIR/@jupyterlab/apputils-extension/notification.jupyterlab-settings": {
            "fetchNews": "false",
            "checkForUpdates": False,
        },
    }
    for name, settings in files.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(json.dumps(settings), encoding="utf-8")
    return port


def _token_once_ready(home, origin):
    for file in home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json"):
        with suppress(OSError, ValueError):  # Half written, or not yet listening.
            token = json.loads(file.read_text(encoding="utf-8"))["token"]
            request = Request(f"{origin}/api/status", headers={"Authorization": f"token {token}"})
            build_opener(ProxyHandler({})).open(request, timeout=10).close()
            return token
    return None


def _end(server):
    """Its kernels too: on Windows, terminating gives it no time to end them."""
    with suppress(psutil.NoSuchProcess):
        family = [server, *server.children(recursive=True)]
        server.terminate()
        for process in psutil.wait_procs(family, timeout=15)[1]:
            process.kill()
