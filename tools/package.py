"""Bundles the built program and its libraries as a wheel and as a relocatable archive.

Usage: package.py PROGRAM CONDA_PREFIX OUTPUT_FOLDER

Both have bin/whlfit beside lib/whlfit/, found through DT_RPATH, which unlike DT_RUNPATH wins over
a wrong LD_LIBRARY_PATH.
"""

from __future__ import annotations

import base64
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_GLIBC = 17
# Compiled into the program, so no file in the bundle leads to their licences.
BUILT_IN = [
    "cli11",
    "libarchive",
    "llvmdev",
    "nlohmann_json",
    "rapidjson",
    "tomlplusplus",
    "yaml-cpp-static",
]
# People put an old libstdc++ in LD_PRELOAD, where it would answer to the usual name before ours.
RENAMED = {"libstdc++.so.6": "libstdc++-whlfit.so.6"}
# The program opens these itself, so it does not list them as needed.
OPENED = ["libcurl.so.4"]
SUMMARY = "Tells whether a prebuilt wheel will load and run here, and finds the one that will"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def copy_libraries(program: Path, prefix: Path, folder: Path) -> list[Path]:
    """Copies all that the program needs from the prefix, and returns the originals."""
    patchelf = prefix / "bin/patchelf"
    originals = [program]
    for file in originals:
        for name in [*output_of(patchelf, "--print-needed", file).split(), *OPENED]:
            source = prefix / "lib" / name
            if source.exists() and source not in originals:
                originals.append(source)
                shutil.copy(source, folder / RENAMED.get(name, name))
    return originals[1:]


def prepare(file: Path, search_path: str, prefix: Path) -> None:
    tool = f"{prefix}/bin/{platform.machine()}-conda-linux-gnu-"
    output_of(f"{tool}strip", "--strip-unneeded", file)
    output_of(prefix / "bin/patchelf", "--force-rpath", "--set-rpath", search_path, file)
    for old, new in RENAMED.items():
        change = ["--set-soname", new] if file.name == new else ["--replace-needed", old, new]
        output_of(prefix / "bin/patchelf", *change, file)
    needs = output_of(f"{tool}readelf", "--version-info", file)
    newest = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs)), default=0)
    if newest > OLDEST_GLIBC:
        raise SystemExit(
            f"{file.name} needs glibc 2.{newest}, and the wheel promises 2.{OLDEST_GLIBC}"
        )
    # conda writes its prefix into libraries, as the place of certificates, settings and plug-ins.
    # Nothing must ever be loaded from there on another machine.
    place = str(prefix).encode()
    file.write_bytes(file.read_bytes().replace(place, b"/dev/null".ljust(len(place), b"/")))


def copy_licences(libraries: list[Path], prefix: Path, folder: Path) -> None:
    bundled = {str(library.resolve().relative_to(prefix.resolve())) for library in libraries}
    shutil.copy(ROOT / "LICENSE", folder)
    lines = []
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in BUILT_IN and not bundled.intersection(package["files"]):
            continue
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        cached = Path(package.get("extracted_package_dir") or package["link"]["source"])
        texts = [cached / "info/licenses", cached / "share/licenses"]
        if not any(text.is_dir() for text in texts):
            raise SystemExit(f"the licence of {package['name']} is not in {cached}")
        shutil.copytree(next(text for text in texts if text.is_dir()), folder / package["name"])
    (folder / "BUNDLED.txt").write_text("".join(lines))


def write_wheel(tree: Path, version: str, output: Path) -> Path:
    machine = platform.machine()
    platforms = [f"manylinux_2_{OLDEST_GLIBC}_{machine}", f"manylinux2014_{machine}"]
    info, data = f"whlfit-{version}.dist-info", f"whlfit-{version}.data"
    places = {
        tree / "bin": f"{data}/scripts",
        tree / "lib": f"{data}/data/lib",
        tree / "share/licenses/whlfit": f"{info}/licenses",
        ROOT / "python/whlfit": "whlfit",
    }
    members = {
        f"{place}/{file.relative_to(folder)}": file.read_bytes()
        for folder, place in places.items()
        for file in sorted(folder.rglob("*"))
        if file.is_file() and file.suffix != ".pyc"
    }
    members[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: whlfit\nVersion: {version}\nSummary: {SUMMARY}\n"
        "License: MIT\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text()}"
    ).encode()
    tags = "".join(f"Tag: py3-none-{name}\n" for name in platforms)
    members[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: whlfit\nRoot-Is-Purelib: false\n{tags}".encode()
    )
    record = ""
    for name, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(content)}\n"
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    path = output / f"whlfit-{version}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith(data) else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def main() -> None:
    program, prefix, output = map(Path, sys.argv[1:])
    version = output_of(program, "--version").split()[1]
    output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / f"whlfit-{version}-linux-{platform.machine()}"
        for folder in ("bin", "lib/whlfit", "share/licenses/whlfit"):
            (tree / folder).mkdir(parents=True)
        shutil.copy(program, tree / "bin/whlfit")
        libraries = copy_libraries(program, prefix, tree / "lib/whlfit")
        prepare(tree / "bin/whlfit", "$ORIGIN/../lib/whlfit", prefix)
        for library in (tree / "lib/whlfit").iterdir():
            prepare(library, "$ORIGIN", prefix)
        copy_licences(libraries, prefix, tree / "share/licenses/whlfit")
        with tarfile.open(output / f"{tree.name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(tree, tree.name)
        print(write_wheel(tree, version, output), output / f"{tree.name}.tar.gz", sep="\n")


if __name__ == "__main__":
    main()
