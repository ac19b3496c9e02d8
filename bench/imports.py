#!/usr/bin/env python3
"""Compares whlfit's verdicts with real imports, on the cases in import_cases.txt.

Usage: bench/imports.py FOLDER [--import] [WORD...]

Each case gets an environment of its own in FOLDER, and is really run there once. `doctor` then
judges the package as installed, and the whole environment, and `check` its wheel on the installer's
index. --import adds `doctor --import`. WORDs keep to the cases whose line or group holds one.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import inputs

FOLDER = Path(sys.argv[1]).resolve() / "imports"
WORDS = [word for word in sys.argv[2:] if word != "--import"]
WAYS = ["check", "doctor", "doctor on all", *["doctor --import"] * ("--import" in sys.argv)]


@dataclass
class Case:
    group: str
    line: str
    requirement: str
    statement: str
    beside: list[str]

    @property
    def name(self) -> str:
        return re.split(r"[\[=]", self.requirement)[0]

    @property
    def place(self) -> Path:
        digest = hashlib.sha256(self.line.encode()).hexdigest()
        return FOLDER / f"{self.name}-{digest[:6]}"


def read_cases() -> list[Case]:
    cases, group = [], ""
    for line in Path(__file__).with_name("import_cases.txt").read_text().splitlines():
        if line.startswith("["):
            group = line.strip("[]")
        elif line and not line.startswith("#"):
            requirement, run, beside = [*map(str.strip, line.split("|")), ""][:3]
            statement = run if "import " in run else f"import {run}"
            cases.append(Case(group, line, requirement, statement, beside.split()))
    return [c for c in cases if not WORDS or any(word in c.group + c.line for word in WORDS)]


def real_error(case: Case) -> str | None:
    """Empty where the statement works, and None where the case cannot be installed."""
    known = case.place / "error"
    if known.exists():
        return known.read_text()
    subprocess.run(["uv", "venv", "-q", "--clear", "-p", inputs.PYTHON, case.place], check=True)
    wanted = [case.requirement, *case.beside]
    (case.place / "forced").write_text("\n".join(pin for pin in wanted if "==" in pin))
    install = ["uv", "pip", "install", "-q", "--only-binary=:all:", "--override", "forced"]
    if subprocess.run([*install, "-p", ".", *wanted], cwd=case.place).returncode != 0:
        shutil.rmtree(case.place)
        return None
    result = subprocess.run(
        [case.place / "bin/python", "-B", "-c", case.statement],
        capture_output=True,
        text=True,
        cwd=case.place,
        timeout=600,
    )
    lines = result.stderr.strip().splitlines() or [f"exit code {result.returncode}"]
    known.write_text(lines[-1] if result.returncode != 0 else "")
    return known.read_text()


def verdicts(case: Case) -> dict[str, str]:
    common: list[str | Path] = ["--python", case.place, "--cache-dir", FOLDER / "cache"]
    commands = {way: [*way.split(), case.name] for way in WAYS[1:]} | {"doctor on all": ["doctor"]}
    reports = {way: inputs.whlfit(*words, *common, "--offline") for way, words in commands.items()}
    (case.place / "line").write_text(f"{case.name}=={reports['doctor']['wheels'][0]['version']}")
    reports["check"] = inputs.whlfit("check", "-r", case.place / "line", *common)
    (case.place / "reports.json").write_text(json.dumps(reports, indent=1))
    return {way: reports[way]["verdict"] or "unreadable" for way in WAYS}


def try_case(case: Case) -> tuple[Case, bool, dict[str, str]] | None:
    error = real_error(case)
    if error is None or "libcuda.so" in error:
        print(f"left out: {case.line}: {error or 'it cannot be installed'}", flush=True)
        return None
    said = verdicts(case)
    if any((verdict == "fits") == bool(error) for verdict in said.values()):
        print(f"{case.line}: {error[:120] or 'works'}: {said}", flush=True)
    return case, not error, said


def main() -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [result for result in pool.map(try_case, read_cases()) if result]
    print(f"{len({case.name for case, _, _ in results})} packages")
    for group in dict.fromkeys(case.group for case, _, _ in results):
        for works in (True, False):
            rows = [said for case, ok, said in results if (case.group, ok) == (group, works)]
            print(f"{group}, {len(rows)} that {'work' if works else 'fail'}:")
            for way in WAYS:
                said = [row[way] for row in rows]
                counts = ", ".join(f"{said.count(one)} {one}" for one in sorted(set(said)))
                print(f"  {way}: {counts}")


if __name__ == "__main__":
    main()
