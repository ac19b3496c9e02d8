#!/usr/bin/env python3
"""Compares what whlfit says of real wheels by URL, as a file and with --full.

Usage: bench/depths.py FOLDER [WORD...]     (only the wheels whose names hold one of the words)

The verdict, the errors and warnings, and how each library loads must be the same on each target.
So must the link facts that `inspect` gives, which are also held to readelf. It exits 1 on any
difference, even where a wheel is only `unknown` by URL.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import inputs
from wheel_server import WheelServer

FOLDER = Path(sys.argv[1]).resolve()
GPUS = ["H100", "T4", "B200"]
SERVER = WheelServer()


def three_ways(command: str, wheel: Path, *options: str | Path) -> dict[str, Any]:
    ways: dict[str, list[str | Path]] = {
        "URL": [SERVER.url_of(wheel)],
        "file": [wheel],
        "full": [wheel, "--full"],
    }
    reports = {}
    for way, given in ways.items():
        with tempfile.TemporaryDirectory() as cache:
            reports[way] = inputs.whlfit(command, *given, *options, "--cache-dir", cache)["wheels"][
                0
            ]
    return reports


def link_facts(report: Any) -> Any:
    keys = ["machine", "needed", "versions", "undefined_symbols", "cxx11_abi"]
    return {library["path"]: [library[key] for key in keys] for library in report["libraries"]}


def judgement(report: Any) -> Any:
    codes = {f["code"] for f in report["findings"] if f["severity"] != "note"}
    if report["verdict"] == "incompatible":
        # A wheel that fails anyway is not read on for its GPU code.
        codes -= {"gpu-arch", "driver-too-old", "unverified"}
    return report["verdict"], sorted(codes), report["libraries"]


def differs_from_readelf(wheel: Path, library: Any) -> bool:
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as scratch:
        command = ["readelf", "--wide", "--dynamic", "--dyn-syms"]
        text = subprocess.check_output(
            [*command, archive.extract(library["path"], scratch)]
        ).decode()
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", text)
    undefined = re.findall(r" UND ([^\s@]+)", text)
    return [needed, undefined] != [library["needed"], library["undefined_symbols"]]


def differences(wheel: Path) -> tuple[list[str], int, str]:
    """What differs, how many ELF files were compared, and the verdict on each GPU."""
    facts = three_ways("inspect", wheel)
    found = [
        f"link facts by {way}"
        for way in ("URL", "file")
        if link_facts(facts[way]) != link_facts(facts["full"])
    ]
    found += [
        f"readelf on {library['path']}"
        for library in facts["URL"]["libraries"]
        if library["machine"] == "x86_64" and differs_from_readelf(wheel, library)
    ]
    verdicts = []
    for gpu in GPUS:
        SERVER.sent.clear()
        python = inputs.torch_environment(FOLDER, inputs.torch_for(wheel))
        reports = three_ways("check", wheel, "--python", python, "--gpu", gpu)
        verdicts.append(f"{reports['full']['verdict']} ({sum(SERVER.sent) / 1e6:.1f} MB)")
        found += [
            f"{gpu} by {way}: {judgement(reports[way])[:2]}, not {judgement(reports['full'])[:2]}"
            for way in ("URL", "file")
            if judgement(reports[way]) != judgement(reports["full"])
        ]
    return found, len(facts["full"]["libraries"]), ", ".join(verdicts)


def main() -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    wheels = [*inputs.all_wheels(FOLDER), *inputs.varied_wheels(FOLDER)]
    wheels = [w for w in wheels if any(word in w.name for word in sys.argv[2:] or [""])]
    same = libraries = 0
    for wheel in wheels:
        found, count, verdicts = differences(wheel)
        same += not found
        libraries += count
        name = " ".join(wheel.name.split("-")[:2])
        print(f"{name}: {verdicts}", *(f"\n  DIFFERS: {one}" for one in found), flush=True)
    print(f"{same} of {len(wheels)} wheels agree, with {libraries} ELF files")
    sys.exit(same != len(wheels))


if __name__ == "__main__":
    main()
