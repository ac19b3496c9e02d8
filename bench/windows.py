#!/usr/bin/env python3
"""Compares what whlfit misses in real Windows wheels with what Wine's loader logs.

    bench/windows.py FOLDER

It needs Wine, pip, and the Windows Python that `./dev test` installs. Each torch gets a venv, which
that Python makes. Each wheel is then judged in three ways: installed there, as a file against that
venv, and as a file against a described torch. FOLDER takes about 5 GB.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.wine import Lacks, Wine  # noqa: E402

PYTHON = ROOT / ".deps/windows-python/python.exe"
TORCHES = ["2.1.2", "2.4.1", "2.8.0", "2.11.0", "2.15.0"]
WHEELS = [
    *(f"torchvision=={version}" for version in ("0.16.2", "0.19.1", "0.21.0", "0.23.0", "0.26.0")),
    *(f"torchaudio=={version}" for version in ("2.1.2", "2.4.1", "2.6.0", "2.8.0", "2.11.0")),
    "torchtext==0.16.2",
    "torchtext==0.18.0",
    "xformers==0.0.27.post2",
    "torchdata==0.7.1",
]


def download(pin: str, folder: Path) -> Path:
    pattern = pin.replace("==", "-") + "-*.whl"
    if not any(folder.glob(pattern)):
        options = ["--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:"]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", str(folder)]
        subprocess.run([*pip, *options, pin], check=True)
    return next(folder.glob(pattern))


def unpack(wheel: Path, site: Path) -> set[str]:
    """Returns the folders that it made."""
    with zipfile.ZipFile(wheel) as archive:
        names = [n for n in archive.namelist() if not n.endswith((".lib", ".h", ".cuh"))]
        archive.extractall(site, names)
    return {name.partition("/")[0] for name in names}


def lacks_by_whlfit(*arguments: str | Path) -> dict[str, Lacks]:
    command = [ROOT / "build/bin/whlfit", *arguments, "--json", "--offline"]
    report: Any = json.loads(subprocess.run(command, capture_output=True).stdout)
    return {
        library["path"]: Lacks(sorted(library["missing_libraries"]), library["missing_symbols"])
        for library in report["wheels"][0]["libraries"]
    }


def compare(wine: Wine, torch: str, wheel: Path, venv: Path) -> tuple[int, int, int]:
    """Returns how many modules there are, how many fail, and how many differ."""
    site, name = venv / "Lib/site-packages", wheel.name.partition("-")[0]
    described = ["--platform=windows", "--python-version=3.11", f"--torch={torch}"]
    answers = {
        "described": lacks_by_whlfit("check", wheel, *described),
        "beside the folder": lacks_by_whlfit("check", wheel, "--python", venv),
    }
    folders = unpack(wheel, site)
    answers["installed"] = lacks_by_whlfit("doctor", name, "--python", venv)
    modules = [path for path in answers["installed"] if path.endswith(".pyd")]
    # A package's Python code loads these ahead of its module, as torchtext does.
    own = sorted({(site / path).parent for path in modules})
    failing = differing = 0
    for path in modules:
        real = wine.lacks(PYTHON, site / path, site / "torch/lib", *own)
        # Wine also calls a sibling missing that is there, and lacks a DLL itself.
        real.dlls = [dll for dll in real.dlls if not any((at / dll).exists() for at in own)]
        others = {way: found[path] for way, found in answers.items() if found[path] != real}
        failing += real != Lacks([], [])
        differing += bool(others)
        for way, found in others.items():
            names = {*found.dlls, *found.functions} ^ {*real.dlls, *real.functions}
            print(f"  DIFFERS, {way}: {path}: {sorted(names)[:5]}")
    for folder in folders:
        shutil.rmtree(site / folder)
    print(f"torch {torch}, {wheel.name}: {failing} of {len(modules)} fail", flush=True)
    return len(modules), failing, differing


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    wine = Wine(folder / "prefix")
    counts = []
    try:
        for torch in TORCHES:
            venv = folder / f"torch-{torch}"
            if not (venv / "Lib/site-packages/torch/lib").exists():
                wine.run(PYTHON, "-m", "venv", "--without-pip", f"Z:{venv}").check_returncode()
                unpack(download(f"torch=={torch}", folder), venv / "Lib/site-packages")
            counts += [compare(wine, torch, download(pin, folder), venv) for pin in WHEELS]
    finally:
        wine.close()
    modules, failing, differing = map(sum, zip(*counts))
    print(f"{len(counts)} pairs, {modules} modules, {failing} fail under Wine, {differing} differ")
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
