#!/usr/bin/env python3
"""Holds whlfit's predictions against the real loader, for every pair of a real torch and wheel.

Usage: bench/loader_matrix.py FOLDER     (it keeps about 30 GB there; needs uv on PATH)

Each library is predicted four ways: by a short read, by --full, from a profile, and from the torch
history alone. Exits 1 if a library's prediction disagrees.
"""

from __future__ import annotations

import collections
import functools
import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import inputs

NAMED = re.compile(r"undefined symbol: ([^\s,]+)|([^\s:]+): cannot open|version `(\S+)' not found")


def agrees(library: Any, real: str) -> bool:
    if real == "loads":
        return library["loads"] is True
    named = library["missing_libraries"] + library["missing_versions"] + library["missing_symbols"]
    if real == "crashes":
        # An initialiser runs only after the loader has found everything, so nothing is missing.
        return library["loads"] is False and not named
    match = NAMED.search(real)
    return (
        library["loads"] is not True and match is not None and any(set(match.groups()) & set(named))
    )


@functools.lru_cache(None)
def loader_for(python: Path) -> subprocess.Popen[str]:
    """One for each torch, since importing it takes longer than all the rest."""
    command = [python, Path(__file__).with_name("load_each.py")]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True)


def load_for_real(python: Path, unpacked: Path, paths: list[str]) -> list[str]:
    """The files must lie in site-packages for their $ORIGIN paths to be right."""
    site = next(python.parent.parent.glob("lib/*/site-packages"))
    tops = {site / path.split("/")[0] for path in map(str, relative_files(unpacked))}
    assert not any(top.exists() for top in tops), "the environment must hold torch alone"
    subprocess.run(["cp", "-al", f"{unpacked}/.", site], check=True)
    try:
        loader = loader_for(python)
        assert loader.stdin
        assert loader.stdout
        print(json.dumps([str(site / path) for path in paths]), file=loader.stdin, flush=True)
        return list(json.loads(loader.stdout.readline()))
    finally:
        subprocess.run(["rm", "-rf", *tops], check=True)


def relative_files(folder: Path) -> list[Path]:
    return [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]


def main() -> int:
    folder = Path(sys.argv[1]).resolve()
    pythons = {version: inputs.torch_environment(folder, version) for version in inputs.TORCHES}
    for version, python in pythons.items():
        (folder / f"{version}.json").write_text(
            json.dumps(inputs.whlfit("env", "--python", python))
        )
    counts: collections.Counter[str] = collections.Counter()
    for wheel in inputs.all_wheels(folder):
        unpacked = folder / "unpacked"
        shutil.rmtree(unpacked, ignore_errors=True)
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(unpacked, [name for name in archive.namelist() if ".so" in name])
        for version, python in pythons.items():
            ways: dict[str, list[str | Path]] = {
                "short read": ["--python", python],
                "full read": ["--python", python, "--full"],
                "profile": ["--profile", folder / f"{version}.json"],
                "history": ["--python-version", inputs.PYTHON, "--torch", version],
            }
            reports = {way: inputs.whlfit("check", wheel, *ways[way])["wheels"][0] for way in ways}
            paths = [library["path"] for library in reports["full read"]["libraries"]]
            answers = load_for_real(python, unpacked, paths)
            counts["pairs"] += 1
            counts.update("fails" if NAMED.search(real) else real for real in answers)
            for way, report in reports.items():
                if report["verdict"] != reports["full read"]["verdict"]:
                    counts["verdicts that differ"] += 1
                    print(f"{way}: {wheel.name}, torch {version}: verdict {report['verdict']}")
                for library, real in zip(report["libraries"], answers):
                    counts[f"{way} agrees"] += agrees(library, real)
                    if not agrees(library, real):
                        counts["disagreements"] += 1
                        print(f"{way}: {wheel.name}, torch {version}: {real}\n  {library!s:.400}")
        print(wheel.name, flush=True)
    print(json.dumps(counts, indent=2))
    return 1 if counts["disagreements"] else 0


if __name__ == "__main__":
    sys.exit(main())
