"""A kernel of this environment, for code that may fail, hang or crash."""

import ast
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager


class Kernel:
    def __init__(self, manager: KernelManager, client: Any, seconds: float):
        self._manager, self._client, self._seconds = manager, client, seconds

    def run(self, code: str, expression: str = "None") -> tuple[Any, str | None]:
        """The expression's value after the code, and what went wrong if anything did."""
        if not self._manager.is_alive():
            return None, "the kernel died"
        try:
            reply = self._client.execute_interactive(
                code,
                user_expressions={"value": f"repr({expression})"},
                allow_stdin=False,
                stop_on_error=False,
                timeout=self._seconds,
                output_hook=lambda _: None,
            )["content"]
        except TimeoutError:
            if not self._manager.is_alive():
                return None, "the kernel died"
            self._manager.interrupt_kernel()
            return None, f"stopped after {self._seconds:g} s"
        result = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        if result["status"] != "ok":
            return None, f"{result.get('ename')}: {result.get('evalue')}"
        return ast.literal_eval(ast.literal_eval(result["data"]["text/plain"])), None


@contextmanager
def fresh_kernel(seconds: float) -> Iterator[Kernel]:
    """In a temporary folder. Each piece of code is interrupted after `seconds`."""
    # With no folders to look in, "python3" is this interpreter, and not some other environment.
    manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        manager.start_kernel(cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        client = manager.client()
        try:
            client.start_channels()
            client.wait_for_ready(120)
            yield Kernel(manager, client, seconds)
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
