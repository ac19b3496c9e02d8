"""Imports torch, then opens each library in a fork of its own, and prints what the loader said.

Each line of standard input is a JSON list of paths. A sibling that the loader asks for is opened
first, as the package's own code would do.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys

import torch  # noqa: F401


def load(path: str, siblings: dict[str, str]) -> str:
    try:
        ctypes.CDLL(path)
    except OSError as error:
        wanted = siblings.pop(str(error).split(":")[0], None)
        if wanted and "cannot open shared object" in str(error):
            return load(wanted, siblings) or load(path, siblings)
        return str(error)
    return ""


def load_in_fork(path: str, siblings: dict[str, str]) -> str:
    reader, writer = os.pipe()
    if os.fork() == 0:
        os.dup2(2, 1)
        os.write(writer, (load(path, siblings) or "loads").encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as answer:
        text = answer.read()
    os.wait()
    return text or "crashes"


for line in sys.stdin:
    paths = json.loads(line)
    by_name = {os.path.basename(path): path for path in paths}
    print(json.dumps([load_in_fork(path, by_name) for path in paths]), flush=True)
