#!/usr/bin/env python3
"""Installs real packages beside real torch builds, with whlfit and with the plain installer.

Usage: bench/install.py FOLDER [WORD...]     (only the rows that have every word, such as `uv`)

Each run gets a fresh copy of the environment and empty caches. It exits 1 if torch's files change,
if `pip check` has a new complaint, or if a failed install leaves any trace.
"""

from __future__ import annotations

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

from inputs import WHLFIT, torch_environment, wheel

RUNS = int(os.environ.get("RUNS", "3"))
# For each torch, the versions that are made for it. The plain installer has to be told.
MADE_FOR = {
    "2.4.0": {"xformers": "0.0.27.post2", "torchvision": "0.19.0", "vllm": "0.6.3.post1"},
    "2.8.0": {"xformers": "0.0.32.post2", "torchvision": "0.23.0", "vllm": "0.11.0"},
}
# vllm 0.6 sets no upper bound, and transformers 5 fails on this torch or runs without it.
ALONGSIDE = {("2.4.0", "vllm"): ["transformers==4.46.3"]}
# Stands in for Python and for uv, and logs the time of the imports and of the installer's runs.
# uv is given the real Python, since it would not remember what a script has told it.
TIMER = """#!/bin/bash
case $* in
  *"Imports modules and opens libraries"*) TIMEFORMAT="imports %R" ;;
  *--show-settings*) exec {program} "$@" ;;
  *"installation report"* | "-m pip "* | "pip install "*) TIMEFORMAT="installer %R" ;;
  *) exec {program} "$@" ;;
esac
{{ time {program} "${{@/timers\\/python/env/bin/python}}" 2>&3; }} 3>&2 2>>{log}
"""


class Times(NamedTuple):
    """The seconds of one `whlfit install`."""

    own: float
    installer: float
    imports: float


class Copy:
    """A fresh copy of an environment, whose files are hard links to the original's."""

    def __init__(self, folder: Path, torch: str, installer: str) -> None:
        self.root = folder / "install"
        self.prefix = self.root / "env"
        self.python = self.prefix / "bin/python"
        self.installer = installer
        shutil.rmtree(self.root, ignore_errors=True)
        original = torch_environment(folder, torch).parent.parent
        shutil.copytree(original, self.prefix, symlinks=True, copy_function=os.link)
        settings = (self.prefix / "pyvenv.cfg").read_text().splitlines(keepends=True)
        (self.prefix / "pyvenv.cfg").unlink()
        kept = [line for line in settings if installer == "uv" or not line.startswith("uv ")]
        (self.prefix / "pyvenv.cfg").write_text("".join(kept))
        caches = {f"{tool}_CACHE_DIR": str(self.root / tool) for tool in ("PIP", "UV", "WHLFIT")}
        self.variables = {**os.environ, **caches}
        os.sync()

    def files(self, *patterns: str) -> dict[Path, tuple[int, int]]:
        """The size and time of each, bytecode aside."""
        paths = (path for pattern in patterns for path in self.prefix.glob(pattern))
        kept = (path for path in paths if path.is_file() and path.suffix != ".pyc")
        return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in kept}

    def torchs_files(self) -> dict[Path, tuple[int, int]]:
        return self.files(*(f"lib/*/*/{name}/**/*" for name in ("torch", "triton", "nvidia")))

    def complaints(self) -> set[str]:
        check = subprocess.run([self.python, "-Bm", "pip", "check"], capture_output=True, text=True)
        return set(check.stdout.splitlines()) if check.returncode else set()

    def timed(self, *command: str | Path) -> tuple[float, subprocess.CompletedProcess[str]]:
        started = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, env=self.variables)
        return time.perf_counter() - started, done

    def install_plainly(self, *requirements: str) -> float:
        uv = ["uv", "pip", "install", "-p", str(self.python)]
        command = uv if self.installer == "uv" else [str(self.python), "-m", "pip", "install"]
        seconds, done = self.timed(*command, *requirements)
        if done.returncode:
            raise SystemExit(done.stderr)
        return seconds

    def install(self, *arguments: str | Path) -> tuple[Times, int, str]:
        """Returns the times, the exit code and the output."""
        timers, log = self.root / "timers", self.root / "times"
        timers.mkdir()
        log.write_text("")
        for name, program in (("python", self.python), ("uv", shutil.which("uv"))):
            paths = {"program": shlex.quote(str(program)), "log": shlex.quote(str(log))}
            (timers / name).write_text(TIMER.format(**paths))
            (timers / name).chmod(0o755)
        self.variables["PATH"] = f"{timers}:{os.environ['PATH']}"
        torch, complaints = self.torchs_files(), self.complaints()
        seconds, done = self.timed(WHLFIT, "install", "--python", timers / "python", *arguments)
        if not torch.items() <= self.torchs_files().items() or self.complaints() - complaints:
            raise SystemExit(f"the environment is worse: {self.complaints()}\n{done.stderr}")
        spent = {"installer": 0.0, "imports": 0.0}
        for kind, time_taken in map(str.split, log.read_text().splitlines()):
            spent[kind] += float(time_taken)
        times = Times(own=seconds - sum(spent.values()), **spent)
        return times, done.returncode, done.stdout + done.stderr


class Row(NamedTuple):
    """Seconds. `whlfit` is all of its time but the imports."""

    alone: float
    whlfit: float
    own: float
    imports: float

    def __str__(self) -> str:
        return (
            f"alone {self.alone:.2f} s; whlfit {self.whlfit:.2f} s, of which own work "
            f"{self.own:.2f} s; imports {self.imports:.1f} s; {self.whlfit / self.alone - 1:+.0%}"
        )


def compare(folder: Path, torch: str, installer: str, name: str) -> Row:
    runs = []
    version = MADE_FOR[torch][name]
    # A dependency of vllm 0.6 has no wheel.
    options = ["--allow-build", "pyairports"] if name == "vllm" else []
    others = ALONGSIDE.get((torch, name), [])
    for _ in range(RUNS):
        times, code, said = Copy(folder, torch, installer).install(name, *others, *options)
        if code or f"installed {name} {version}" not in said:
            raise SystemExit(f"exit {code}:\n{said}")
        alone = Copy(folder, torch, installer).install_plainly(
            f"{name}=={version}", f"torch=={torch}", *others
        )
        runs.append(Row(alone, times.own + times.installer, times.own, times.imports))
    return Row(*(statistics.median(column) for column in zip(*runs)))


def fail(folder: Path, torch: str, installer: str) -> str:
    """Over an installed torchvision, a copy that imports from the stage and fails in place."""
    copy = Copy(folder, torch, installer)
    version = MADE_FOR[torch]["torchvision"]
    copy.install_plainly(f"torchvision=={version}", "pillow==10.0.0")
    real = wheel(folder, "torchvision", version)
    spoilt = copy.root / real.name
    with zipfile.ZipFile(real) as source, zipfile.ZipFile(spoilt, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            if member == "torchvision/__init__.py":
                content += b"\nassert '/stage/' in __file__\n"
            target.writestr(member, content)
    before = copy.files("**/*")
    _, code, said = copy.install(spoilt, "pillow>=11")
    if code != 1 or "the environment is as it was" not in said or copy.files("**/*") != before:
        raise SystemExit(f"the failed install was not undone:\n{said}")
    return f"undone, with all {len(before):,} files as they were"


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    for torch, versions in MADE_FOR.items():
        # As in an environment that is in use. Some of torch's files are for a later Python.
        python = torch_environment(folder, torch)
        subprocess.run([python, "-m", "compileall", "-qq", "-j0", python.parent.parent])
        for installer in ("pip", "uv"):
            lead, rows = f"torch {torch}, {installer}", []
            for name in [*versions, "failure"]:
                if not set(sys.argv[2:]) <= {torch, installer, name}:
                    continue
                if name == "failure":
                    print(f"{lead}, {name}: {fail(folder, torch, installer)}", flush=True)
                else:
                    rows.append(compare(folder, torch, installer, name))
                    print(f"{lead}, {name}: {rows[-1]}", flush=True)
            if len(rows) > 1:
                print(f"{lead}, together: {Row(*map(sum, zip(*rows)))}", flush=True)
    shutil.rmtree(folder / "install", ignore_errors=True)


if __name__ == "__main__":
    main()
