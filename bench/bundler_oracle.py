#!/usr/bin/env python3
"""Compares the AMD targets that `inspect --full` lists with clang-offload-bundler's.

Usage: bench/bundler_oracle.py WHEEL...     (such as bitsandbytes' for Linux and for Windows)

The bundler is the one that `./dev test` installs.
"""

from __future__ import annotations

import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import inputs

BUNDLER = Path(__file__).resolve().parent.parent / ".deps/cross/bin/clang-offload-bundler"
BUNDLE_START = re.compile(rb"CCOB[\2\3]\0[\0\1]\0|__CLANG_OFFLOAD_BUNDLE__")


def bundle_at(library: bytes, start: int) -> bytes:
    """The bundler takes one at a time, and a compressed one with nothing behind it."""
    if not library.startswith(b"CCOB", start):
        return library[start:]
    (size,) = struct.unpack_from("<Q" if library[start + 4] == 3 else "<I", library, start + 8)
    return library[start : start + size]


def listed_by_bundler(library: bytes) -> set[str]:
    targets = set()
    for found in BUNDLE_START.finditer(library):
        with tempfile.NamedTemporaryFile() as file:
            file.write(bundle_at(library, found.start()))
            file.flush()
            command = [str(BUNDLER), "--list", "--type=o", f"--input={file.name}"]
            targets |= set(
                re.findall(r"amdhsa--(\S+)", subprocess.check_output(command, text=True))
            )
    return targets


def main() -> int:
    results = []
    for wheel in sys.argv[1:]:
        for library in inputs.whlfit("inspect", "--full", wheel)["wheels"][0]["libraries"]:
            with zipfile.ZipFile(wheel) as archive:
                theirs = listed_by_bundler(archive.read(library["path"]))
            ours = set(library["gpu_code"]["amd"])
            if ours or theirs:
                results.append(ours == theirs)
                print(f"{library['path']}: {len(theirs)} targets, {len(ours ^ theirs)} differ")
    print(f"{sum(results)} of {len(results)} libraries with AMD's code agree")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
