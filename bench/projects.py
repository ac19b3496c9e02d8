#!/usr/bin/env python3
"""Locks real projects for three machines, times that beside uv, and installs the locks.

Usage: bench/projects.py PROJECTS WORK [--install NAME...] [--mend] [OPTION OF lock...]

PROJECTS has a folder for each project, with its dependency files. It needs uv on PATH.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from inputs import PYTHON, WHLFIT
from timing import Command, seconds

MACHINES = {
    "A100": ["--gpu", "A100", "--glibc", "2.31", "--driver", "535.183.01"],
    "H100": ["--gpu", "H100", "--glibc", "2.35", "--driver", "570.133.20"],
    "RTX-5090": ["--gpu", "RTX-5090", "--glibc", "2.39", "--driver", "580.65.06"],
}
SHOWN = ("torch", "flash-attn", "xformers", "vllm")


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True)


def must(*command: str | Path) -> None:
    seconds(command, lambda: None)


def summary(report: dict[str, Any]) -> str:
    """The verdict, the main choices, and each error and warning."""
    rows = [*report.get("results", []), *report.get("wheels", [])]
    chosen = [row["chosen"] for row in rows if row.get("chosen")]
    lines = [" ".join(f"{c['name']} {c['version']}" for c in chosen if c["name"] in SHOWN)]
    for finding in (f for part in (report, *rows) for f in part["findings"]):
        if finding["severity"] != "note" and finding["code"] != "source-unavailable":
            fixes = " ".join(fix["description"] for fix in finding["fixes"])
            lines.append(f"{finding['package'] or finding['code']}: {finding['message']}. {fixes}")
    return f"{report['verdict']} " + "\n      ".join(lines)


def compare_time(ours: Command, project: Path) -> str:
    """The aim is twice uv's time and a second."""
    files = [*project.glob("pyproject.toml"), *project.glob("requirements.txt")]
    peer: list[str | Path] = ["uv", "pip", "compile", *files[:1], "--python", PYTHON]
    peer += ["--python-platform", "x86_64-manylinux_2_35"]
    if not files or run(*peer).returncode != 0:
        return "uv cannot compile it"
    pairs = [(seconds(ours, lambda: None), seconds(peer, lambda: None)) for _ in range(5)]
    mine, theirs = map(statistics.median, zip(*pairs))
    return f"{mine:.2f} s; uv {theirs:.2f} s; {'met' if mine <= 2 * theirs + 1 else 'MISSED'}"


def lock_all(projects: Path, work: Path, more: list[str]) -> None:
    for project in sorted(path for path in projects.iterdir() if path.is_dir()):
        print(project.name)
        for machine, options in MACHINES.items():
            command: list[str | Path] = [WHLFIT, "lock", project, *options, *more]
            # conda's file names its own Python.
            command += [] if any(project.glob("environment.*")) else ["--python-version", PYTHON]
            report = json.loads(run(*command, "--json").stdout)
            print(f"  {machine}: {summary(report)}", flush=True)
            if report.get("lock") and machine == "H100":
                (work / f"{project.name}.txt").write_text(report["lock"])
                print(f"  time: {compare_time(command, project)}", flush=True)


def new_environment(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    must("uv", "venv", "--seed", "--python", PYTHON, path)
    return path / "bin/python"


def prove(python: Path) -> str:
    consistent = run(python, "-m", "pip", "check").stdout.strip()
    report = json.loads(run(WHLFIT, "doctor", "--import", "--json", "--python", python).stdout)
    return f"pip check: {consistent} doctor --import: {summary(report)}"


def install(name: str, work: Path) -> None:
    """Leaves out each wheel whose host does not answer, and names it."""
    kept = []
    for entry in re.split(r"\n(?=\S)", (work / f"{name}.txt").read_text()):
        url = re.search(r" @ (http\S+)", entry)
        if url and run("curl", "--fail", "--head", "--location", url[1]).returncode != 0:
            print(f"{name}: {entry.split()[0]} cannot be had")
        else:
            kept.append(entry)
    lock = work / "installed.txt"
    lock.write_text("\n".join(kept))
    for installer in ("pip", "uv"):
        python = new_environment(work / "environment")
        start: Command = [python, "-m", "pip"] if installer == "pip" else ["uv", "pip"]
        option: Command = ["--no-compile"] if installer == "pip" else ["--python", python]
        must(*start, "install", *option, "-r", lock)
        print(f"{name} with {installer}: {prove(python)}", flush=True)
    shutil.rmtree(work / "environment")


def mend(work: Path) -> None:
    """Upgrades torch under torchvision, xformers and vllm, and mends that each way."""
    python = new_environment(work / "environment")
    must("uv", "pip", "install", "--python", python, "vllm==0.10.1.1", "transformers<5")
    for way in (["doctor", "--fix"], ["upgrade", "--to", "2.8.0"]):
        must("uv", "pip", "install", "--python", python, "torch==2.8.0")
        before = run(python, "-c", "import torchvision").stderr.splitlines()[-1]
        started = time.perf_counter()
        report = json.loads(run(WHLFIT, *way, "--yes", "--json", "--python", python).stdout)
        elapsed = time.perf_counter() - started
        print(f"{before}\n{' '.join(way)}: {summary(report)}")
        print(f"  {len(report['changes'])} changes in {elapsed:.0f} s; {prove(python)}", flush=True)
    shutil.rmtree(work / "environment")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--install", nargs="+", default=[])
    parser.add_argument("--mend", action="store_true")
    given, more = parser.parse_known_args()
    given.work.mkdir(parents=True, exist_ok=True)
    if not given.install and not given.mend:
        lock_all(given.projects, given.work, more)
    for name in given.install:
        install(name, given.work)
    if given.mend:
        mend(given.work)


if __name__ == "__main__":
    main()
