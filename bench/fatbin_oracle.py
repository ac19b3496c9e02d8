#!/usr/bin/env python3
"""Compares the GPU code that `inspect --full` lists with cuobjdump's, on the benchmark's wheels.

Usage: bench/fatbin_oracle.py FOLDER     (needs CUDA 12's cuobjdump on PATH)
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import inputs


def listed_by_cuobjdump(library: str) -> set[str]:
    command = ["cuobjdump", "--list-elf", "--list-ptx", library]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.findall(r"sm_(\d+a?)f?\.(cubin|ptx)", listing)
    return {("sm_" if kind == "cubin" else "compute_") + number for number, kind in found}


def main() -> int:
    folder, results = Path(sys.argv[1]), []
    for wheel in [*inputs.all_wheels(folder), inputs.flash_attn_wheel(folder)]:
        for library in inputs.whlfit("inspect", "--full", wheel)["wheels"][0]["libraries"]:
            # cuobjdump does not show the f of a family target.
            ours = {
                name.rstrip("f") for kind in ("sass", "ptx") for name in library["gpu_code"][kind]
            }
            with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(wheel) as archive:
                theirs = listed_by_cuobjdump(archive.extract(library["path"], scratch))
            if ours or theirs:
                results.append(ours == theirs)
            if ours != theirs:
                print(f"{wheel.name} {library['path']}: {sorted(ours)} against {sorted(theirs)}")
    print(f"{sum(results)} of {len(results)} libraries with GPU code agree")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
