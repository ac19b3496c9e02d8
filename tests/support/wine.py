"""Asks a real Windows Python, under Wine, what a DLL lacks.

Windows refuses a DLL that lacks a function. Wine only logs that and goes on, so the log is the answer.
"""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

RUNTIME = "msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,vcruntime140,vcruntime140_1,vcomp140"
# The DLLs of the first folder are loaded ahead, as `import torch` does with its own.
LOAD = """
import ctypes, glob, os, sys
for folder in sys.argv[2:]:
    os.add_dll_directory(folder)
for folder in sys.argv[2:3]:
    for path in glob.glob(os.path.join(folder, "*.dll")):
        ctypes.CDLL(path)
os.write(2, b"the trial starts")
ctypes.CDLL(sys.argv[1])
os._exit(0)
"""


@dataclass
class Lacks:
    dlls: list[str]
    functions: list[str]


class Wine:
    def __init__(self, prefix: Path) -> None:
        self.variables = {
            **os.environ,
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=",
            # Intel's OpenMP asks for facts that Wine 8 does not have.
            "KMP_AFFINITY": "disabled",
        }
        is_new = not prefix.exists()
        prefix.mkdir(parents=True, exist_ok=True)
        # Its helpers would otherwise start anew for each run, and hold the output open.
        self.call("wineserver", "--persistent=60")
        self.call("wine", "wineboot", "--init" if is_new else "--update")
        self.call("wine", "winecfg", "-v", "win10")
        self.variables["WINEDLLOVERRIDES"] += f";{RUNTIME}=n"

    def call(self, *command: str) -> None:
        nowhere = subprocess.DEVNULL
        subprocess.run(command, env=self.variables, stdout=nowhere, stderr=nowhere, timeout=300)

    def close(self) -> None:
        self.call("wineserver", "--kill")

    def run(self, *command: str | Path, log: str = "-all") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["wine", *command],
            env={**self.variables, "WINEDEBUG": log},
            input="",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )

    def lacks(self, python: Path, library: Path, *folders: Path) -> Lacks:
        paths = ["Z:" + str(path).replace("/", "\\") for path in (library, *folders)]
        result = self.run(python, "-S", "-c", LOAD, *paths, log="-all,err+module,warn+module")
        _, has_started, log = result.stderr.partition("the trial starts")
        if not has_started:
            raise RuntimeError(result.stderr[-2000:])
        dlls = re.findall(r"import_dll Library (\S+) \(which", log)
        functions = re.findall(
            r"No implementation for [\w.-]+?\.(?:dll|pyd)\.(\S+) imported", log, re.I
        )
        numbered = (f"#{name}" if name.isdigit() else name for name in functions)
        return Lacks(sorted(set(dlls)), sorted(set(numbered)))
