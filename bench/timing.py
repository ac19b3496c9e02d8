"""Times commands side by side."""

from __future__ import annotations

import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Sequence, Union

Command = Sequence[Union[str, Path]]


def seconds(command: Command, prepare: Callable[[], object]) -> float:
    prepare()
    started = time.perf_counter()
    # Into a pipe, since grep stops at its first match when it writes to /dev/null.
    result = subprocess.run(command, capture_output=True)
    elapsed = time.perf_counter() - started
    if result.returncode != 0:
        raise SystemExit(f"{command} failed:\n{result.stdout.decode()}{result.stderr.decode()}")
    return elapsed


def compare(
    name: str,
    ours: Command,
    peer_name: str,
    peer: Command,
    runs: int,
    prepare: Callable[[], object] = lambda: None,
) -> None:
    """Prints medians of alternating runs, after one of each that warms the page cache."""
    pairs = [(seconds(ours, prepare), seconds(peer, prepare)) for _ in range(runs + 1)][1:]
    mine, theirs = (1000 * statistics.median(times) for times in zip(*pairs))
    ratio = (
        f"{theirs / mine:.2f} times faster"
        if mine < theirs
        else f"{mine / theirs:.2f} times as long"
    )
    print(f"{name}: {mine:.0f} ms; {peer_name}: {theirs:.0f} ms; {ratio}", flush=True)
