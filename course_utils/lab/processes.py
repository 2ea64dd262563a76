"""Running a script in two processes on this machine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch


class CannotLaunch(Exception):
    """This platform cannot run several processes. A script that fails raises another error."""


def _require_platform() -> None:
    if sys.platform == "win32":
        raise CannotLaunch("the course has no set-up for several processes on Windows.")
    if not (torch.distributed.is_available() and torch.distributed.is_gloo_available()):
        raise CannotLaunch("this build of torch has no Gloo backend.")
    try:
        socket.create_server(("127.0.0.1", 0)).close()
    except OSError as error:
        raise CannotLaunch(f"no port can be opened on loopback ({error}).") from None


def torchrun(*arguments: str | Path) -> str:
    """Run `torchrun` with two processes on the CPU and on loopback, and return what they print."""
    _require_platform()
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    settings = {
        "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
        "CUDA_VISIBLE_DEVICES": "",
    }
    try:
        result = subprocess.run(
            [*command, *map(str, arguments)],
            env=os.environ | settings,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=900,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        cause = error.stderr.partition("failed (exitcode")[0]
        raise RuntimeError(f"The two processes failed:\n{cause[-3000:]}") from None
    return result.stdout
