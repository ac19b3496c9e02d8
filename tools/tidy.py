"""Runs clang-tidy on all C++, on every core.

Usage: tidy.py BUILD_FOLDER COMPILER

The folder is a unity build, so that the standard headers are parsed once a module, not once a file.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The fixtures copy names that others chose.
FOREIGN_NAMES = "--checks=-readability-identifier-naming,-bugprone-reserved-identifier"


def header_options(compiler: str) -> list[str]:
    """clang must see the build's own C and C++ libraries."""
    search = [compiler, "-E", "-v", "-x", "c++", os.devnull]
    listing = subprocess.run(search, capture_output=True, text=True, check=True).stderr
    folders = listing.split("<...> search starts here:")[1].split("End of search list")[0].split()
    wanted = [folder for folder in folders if "c++" in folder or "sysroot" in folder]
    return ["--extra-arg=-nostdlibinc", *(f"--extra-arg=-isystem{folder}" for folder in wanted)]


def main() -> int:
    build, compiler = sys.argv[1:]
    tidy = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", *header_options(compiler)]
    units = [row["file"] for row in json.loads(Path(build, "compile_commands.json").read_text())]
    commands = [[*tidy, "-p", build, unit] for unit in units if "embedded_files" not in unit]
    fixture = ["--", "-std=c++20", "-DDEVICE_INDEX=int", "-isystem", sysconfig.get_path("include")]
    commands += [
        [*tidy, FOREIGN_NAMES, str(file), *fixture] for file in ROOT.glob("fixtures/*.cpp")
    ]
    cuda = [
        "--",
        "-xcuda",
        "--cuda-device-only",
        "--cuda-gpu-arch=sm_60",
        "-nocudainc",
        "-nocudalib",
        "--cuda-path=/nonexistent",
    ]
    # Device code has no std::array, and CUDA's own indexes are unsigned.
    for_kernels = f"{FOREIGN_NAMES},-modernize-avoid-c-arrays,-bugprone-narrowing-conversions"
    commands += [[*tidy, for_kernels, str(file), *cuda] for file in ROOT.glob("probes/*.cu")]

    def passes(command: list[str]) -> bool:
        result = subprocess.run(command, capture_output=True, text=True)
        print(result.stdout + (result.stderr if result.returncode else ""), end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(passes, commands))) else 1


if __name__ == "__main__":
    sys.exit(main())
