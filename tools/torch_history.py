#!/usr/bin/env python3
"""Adds real torch builds to the history in rules/, one download at a time.

    tools/torch_history.py pypi 2.16.0
    tools/torch_history.py windows 2.16.0
    tools/torch_history.py conda-forge 'libtorch=2.5.1=cuda126*' 'pytorch=2.5.1=cuda126*'

Needs pip, readelf and cuobjdump on PATH, micromamba for conda-forge's builds, and llvm-readobj for
PyPI's Windows builds. The cuobjdump of CUDA 13 refuses torch 2.4 and earlier; that of CUDA 12 reads
them.
"""

from __future__ import annotations

import argparse
import collections
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from pathlib import Path
from typing import Any

import symbol_table

RULES = Path(__file__).resolve().parent.parent / "rules"
# What an extension can link to. libcudart is here because its exports grow within one soname.
LINKABLE = re.compile(r"lib(c10|torch|shm|caffe2)\w*\.so|libcudart\.so\.[\d.]+")
LINKABLE_DLL = re.compile(r"(c10|torch|shm|caffe2)\w*\.dll")
TEST_LIBRARY = re.compile(r"test|linalg")
PLATFORMS = [f"manylinux{name}_x86_64" for name in ("1", "2014", "_2_17", "_2_27", "_2_28")]

Build = dict[str, Any]
Exports = dict[str, set[bytes]]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def unpack_wheel(requirement: str, folder: Path, for_windows: bool = False) -> None:
    platforms = [f"--platform={name}" for name in (["win_amd64"] if for_windows else PLATFORMS)]
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-cache-dir"]
    download += ["--only-binary=:all:", "-d", str(folder), *platforms, requirement]
    for python in ("3.12", "3.10", "3.14"):
        result = subprocess.run([*download, "--python-version", python], capture_output=True)
        if result.returncode == 0:
            break
    else:
        raise SystemExit(f"pip cannot download {requirement}:\n{result.stderr.decode()}")
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            is_dll = name.startswith("torch/lib/") and name.endswith(".dll")
            if name == "torch/version.py" or is_dll or LINKABLE.fullmatch(Path(name).name):
                archive.extract(name, folder)
    wheel.unlink()


def unpack_conda(spec: str, folder: Path) -> None:
    found = json.loads(run("micromamba", "search", "-c", "conda-forge", "--json", spec))
    package = max(found["result"]["pkgs"], key=lambda candidate: candidate["timestamp"])
    archive = folder / package["fn"]
    urllib.request.urlretrieve(package["url"], archive)
    run("micromamba", "package", "extract", archive, folder / package["name"])
    archive.unlink()


def version_field(folder: Path, name: str) -> str | None:
    text = next(folder.rglob("torch/version.py")).read_text()
    match = re.search(rf"^{name}\b.*= *['\"]([^'\"+]+)", text, re.MULTILINE)
    return match[1] if match else None


def read_exports(library: Path) -> set[bytes]:
    names = set()
    for line in run("readelf", "--wide", "--dyn-syms", library).splitlines():
        columns = line.split()
        if len(columns) >= 8 and columns[4] in ("GLOBAL", "WEAK", "UNIQUE") and columns[6] != "UND":
            names.add(columns[7].split("@")[0].encode())
    return names


def read_architectures(library: Path) -> list[str]:
    """The targets of most source files: a few Hopper-only kernels do not serve a GPU."""
    listing = run("cuobjdump", "--list-elf", "--list-ptx", library)
    counts = collections.Counter(
        ("sm_" if kind == "cubin" else "compute_") + number
        for number, kind in re.findall(r"sm_(\d+[af]?)\.(cubin|ptx)", listing)
    )
    common = [name for name, count in counts.items() if 2 * count > max(counts.values())]
    return sorted(common, key=lambda name: (name[0] == "c", int(re.sub(r"\D", "", name))))


def has_new_abi(exports: set[bytes]) -> bool:
    """By c10's own names: old-ABI builds also export parts of a newer libstdc++."""
    return any(name.startswith(b"_ZN3c10") and b"__cxx11" in name for name in exports)


def describe(folder: Path, origin: str, cuda: str | None) -> tuple[Build, Exports]:
    files = {
        path.name: path
        for path in sorted(folder.rglob("lib*.so*"))
        if LINKABLE.fullmatch(path.name) and not TEST_LIBRARY.search(path.name)
        if not path.is_symlink()
    }
    exports = {name: read_exports(path) for name, path in files.items()}
    needed = {
        name: re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--wide", "--dynamic", path))
        for name, path in sorted(files.items())
    }
    kernels = files.get("libtorch_cuda_cu.so") or files.get("libtorch_cuda.so")
    build = {
        "version": version_field(folder, "__version__"),
        "origin": origin,
        "cuda": cuda,
        "cxx11_abi": has_new_abi(exports["libc10.so"]),
        "gpu_code": read_architectures(kernels) if kernels else [],
        "libraries": needed,
    }
    return build, exports


def read_pypi(version: str, folder: Path) -> tuple[Build, Exports]:
    unpack_wheel(f"torch=={version}", folder)
    cuda = version_field(folder, "cuda")
    if cuda:
        major = int(cuda.split(".")[0])
        suffix = f"-cu{major}" if major < 13 else ""
        unpack_wheel(f"nvidia-cuda-runtime{suffix}=={cuda}.*", folder)
    return describe(folder, "pypi", cuda)


def read_windows(version: str, folder: Path) -> tuple[Build, Exports]:
    """`import torch` loads every DLL that it ships, so the needs of all are recorded."""
    unpack_wheel(f"torch=={version}", folder, for_windows=True)
    needed, exports = {}, {}
    for path in sorted(folder.glob("torch/lib/*.dll")):
        imports = run("llvm-readobj", "--coff-imports", path)
        names = re.findall(r"^Import \{\n  Name: (.+)", imports, re.MULTILINE)
        needed[path.name] = [name for name in names if not name.startswith("api-ms-win-")]
        if LINKABLE_DLL.fullmatch(path.name):
            listing = run("llvm-readobj", "--coff-exports", path).encode()
            exports[path.name] = set(re.findall(rb"^  Name: (.+)", listing, re.MULTILINE))
    return {"version": version, "origin": "pypi", "libraries": needed}, exports


def read_conda(specs: list[str], folder: Path) -> tuple[Build, Exports]:
    for spec in specs:
        unpack_conda(spec, folder)
    build_string = re.search(r"=cuda(\d\d)(\d)", specs[0])
    cuda = ".".join(build_string.groups()) if build_string else None
    build, exports = describe(folder, "conda-forge", cuda)
    build["version"] = specs[0].split("=")[1]  # version.py there says 2.1.2.post304 and the like
    return build, exports


def slots_of(builds: list[Build]) -> list[tuple[str, str, str]]:
    return [(b["version"], b["origin"], library) for b in builds for library in b["libraries"]]


def add_to_history(build: Build, exports: Exports, stem: str = "torch") -> None:
    listing, table = RULES / f"{stem}-builds.json", RULES / f"{stem}-symbols.bin"
    old = json.loads(listing.read_text())["builds"] if listing.exists() else []
    symbols = symbol_table.decode(table.read_bytes()) if old else {}
    key = (build["version"], build["origin"])
    builds = [other for other in old if (other["version"], other["origin"]) != key] + [build]
    builds.sort(key=lambda b: ([int(part) for part in b["version"].split(".")], b["origin"]))

    bit = {slot: 1 << number for number, slot in enumerate(slots_of(builds))}
    moved = [0 if slot[:2] == key else bit[slot] for slot in slots_of(old)]
    renumbered = {
        mask: sum(new for number, new in enumerate(moved) if mask >> number & 1)
        for mask in set(symbols.values())
    }
    symbols = {name: renumbered[mask] for name, mask in symbols.items() if renumbered[mask]}
    for library, names in exports.items():
        for name in names:
            symbols[name] = symbols.get(name, 0) | bit[(*key, library)]

    table.write_bytes(symbol_table.encode(symbols, len(bit)))
    rows = ",\n".join("    " + json.dumps(row) for row in builds)
    source = "Written by tools/torch_history.py from the x86_64 builds themselves."
    listing.write_text(f'{{\n  "source": "{source}",\n  "builds": [\n{rows}\n  ]\n}}\n')
    print(f"{key[0]} from {key[1]}: {len(symbols)} symbols, {table.stat().st_size} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("origin", choices=["pypi", "windows", "conda-forge"])
    parser.add_argument("builds", nargs="+", help="PyPI versions, or the packages of one build")
    arguments = parser.parse_args()
    if arguments.origin == "conda-forge":
        with tempfile.TemporaryDirectory() as folder:
            add_to_history(*read_conda(arguments.builds, Path(folder)))
        return
    for version in arguments.builds:
        with tempfile.TemporaryDirectory() as folder:
            if arguments.origin == "windows":
                add_to_history(*read_windows(version, Path(folder)), stem="torch-windows")
            else:
                add_to_history(*read_pypi(version, Path(folder)))


if __name__ == "__main__":
    main()
