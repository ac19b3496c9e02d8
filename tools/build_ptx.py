#!/usr/bin/env python3
"""Compiles probes/*.cu to the PTX that whlfit embeds; with --check, only compares.

PTX ISA 6.4 for sm_60 loads on every driver from 418 and every GPU from Pascal on, which no current
CUDA toolkit can write. clang can, and needs no toolkit. `./dev lint` installs the pinned one.
"""

import subprocess
import sys
from pathlib import Path

PROBES = Path(__file__).resolve().parent.parent / "probes"
# Without the last two --cuda options, clang silently takes the ISA of a toolkit that it finds.
FLAGS = """-x cuda --cuda-device-only --cuda-gpu-arch=sm_60 -nocudainc -nocudalib
    --cuda-path=/nonexistent --cuda-feature=+ptx64 -std=c++17 -O2 -Wall -Werror -S -o -""".split()  # noqa: SIM905


def main() -> None:
    for source in sorted(PROBES.glob("*.cu")):
        ptx = subprocess.check_output(["clang++", *FLAGS, source.name], cwd=PROBES, text=True)
        text = f"// Generated from {source.name} by tools/build_ptx.py.\n{ptx}"
        target = source.with_suffix(".ptx")
        if "--check" not in sys.argv:
            target.write_text(text)
        elif target.read_text() != text:
            raise SystemExit(
                f"{target.name} is out of step with its source: run tools/build_ptx.py"
            )


if __name__ == "__main__":
    main()
