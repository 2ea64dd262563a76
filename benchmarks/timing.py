"""Timing two things side by side, and watching a process's memory."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
import torch


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def race(
    name: str, ours: Callable[[], Any], peer: Callable[[], Any], rounds: int = 3
) -> tuple[Any, Any]:
    """Run the two in turn, print the best time of each and their ratio, and return the results."""
    our_time = peer_time = math.inf
    for _ in range(rounds):
        # Kept, one side's results would take the memory that the other had just paid to map.
        run: list[tuple[float, Any]] = []
        run += timed(ours), timed(peer)
        our_time, peer_time = min(our_time, run[0][0]), min(peer_time, run[1][0])
    print(
        f"{name}: ours {our_time:.4g} s, peer {peer_time:.4g} s, {peer_time / our_time:.2f}x",
        flush=True,
    )
    return run[0][1], run[1][1]


def race_with_each_multiply(
    name: str, ours: Callable[[], Any], peer: Callable[[], Any]
) -> tuple[Any, Any]:
    """One round, and then our time again without oneDNN, whose gain depends on the processor."""
    (our_time, result), (peer_time, peer_result) = timed(ours), timed(peer)
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        plain_time, _ = timed(ours)
    print(
        f"{name}: ours {our_time:.3g} s, peer {peer_time:.3g} s, {peer_time / our_time:.2f}x; "
        f"without oneDNN {plain_time:.3g} s, {peer_time / plain_time:.2f}x",
        flush=True,
    )
    return result, peer_result


@dataclass
class Memory:
    """Bytes resident in the watched process, at the start and at most."""

    start: int
    peak: int


@contextmanager
def watch_memory(pid: int | None = None) -> Iterator[Memory]:
    process, done = psutil.Process(pid), threading.Event()
    memory = Memory(process.memory_info().rss, 0)

    def poll() -> None:
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.02):
                memory.peak = max(memory.peak, process.memory_info().rss)

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield memory
    finally:
        done.set()
        thread.join()
