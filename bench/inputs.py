#!/usr/bin/env python3
"""The real environments and wheels that the benchmarks use, made on demand in a folder of yours.

Usage: bench/inputs.py FOLDER     (fetches them all now; needs uv and micromamba on PATH)
"""

from __future__ import annotations

import json
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path
from typing import Any

WHLFIT = Path(__file__).resolve().parent.parent / "build/bin/whlfit"
PYTHON = "3.11"
TORCHES = ["2.1.2", "2.3.1", "2.4.0", "2.6.0", "2.8.0", "2.11.0"]
WHEELS = {
    "autoawq-kernels": ["0.0.7", "0.0.9"],
    "bitsandbytes": ["0.43.3", "0.48.1"],
    "fbgemm-gpu": ["0.8.0"],
    "sgl-kernel": ["0.3.9"],
    "torchao": ["0.5.0", "0.13.0"],
    "torchaudio": ["2.1.2", "2.4.0", "2.6.0", "2.8.0", "2.11.0"],
    "torchcodec": ["0.7.0"],
    "torchtext": ["0.18.0"],
    "torchvision": ["0.16.2", "0.18.1", "0.19.0", "0.21.0", "0.23.0", "0.26.0", "0.29.2"],
    "vllm-flash-attn": ["2.5.9", "2.6.2"],
    "xformers": [
        "0.0.22",
        "0.0.23.post1",
        "0.0.27.post2",
        "0.0.29.post3",
        "0.0.32.post2",
        "0.0.35",
    ],
}
SCIENCE = [
    "numpy",
    "scipy",
    "pandas",
    "pillow",
    "pyarrow",
    "opencv-python-headless",
    "scikit-learn",
]


def whlfit(*arguments: str | Path, **options: Any) -> Any:
    result = subprocess.run([WHLFIT, *arguments, "--json"], capture_output=True, **options)
    return json.loads(result.stdout)


def environment(folder: Path, name: str, *requirements: str) -> Path:
    prefix = folder / "envs" / name
    if not prefix.exists():
        subprocess.run(["uv", "venv", "--quiet", "--python", PYTHON, prefix], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", prefix, *requirements], check=True)
    return prefix / "bin/python"


def torch_environment(folder: Path, version: str) -> Path:
    numpy = "numpy<2" if version.startswith(("2.1.", "2.2.")) else "numpy"
    return environment(folder, f"t{version}", f"torch=={version}", numpy, "pip", "setuptools")


def science_environment(folder: Path) -> Path:
    return environment(folder, "sci", "torch==2.8.0", "torchvision", *SCIENCE)


def wheel(folder: Path, name: str, version: str) -> Path:
    pattern = f"wheels/{name.replace('-', '_')}-{version}-*.whl"
    if not any(folder.glob(pattern)):
        download = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "-q",
            "--no-deps",
            "--only-binary=:all:",
        ]
        download += ["--python-version", PYTHON, "-d", str(folder / "wheels")]
        subprocess.run([*download, f"{name}=={version}"], check=True)
    return next(folder.glob(pattern))


def all_wheels(folder: Path) -> list[Path]:
    return [wheel(folder, name, version) for name in WHEELS for version in WHEELS[name]]


def add_dist_info(archive: zipfile.ZipFile, name: str) -> None:
    """Makes the archive a wheel of version 1 that installers take."""
    folder = f"{name}-1.dist-info"
    archive.writestr(f"{folder}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    archive.writestr(
        f"{folder}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"
    )
    members = [*archive.namelist(), f"{folder}/RECORD"]
    archive.writestr(members[-1], "".join(f"{member},,\n" for member in members))


def flash_attn_wheel(folder: Path) -> Path:
    """conda-forge's flash-attn 2.8.3 for torch 2.10 and CUDA 13, zipped as a wheel."""
    path = folder / "fa/flash_attn-2.8.3-cp311-cp311-linux_x86_64.whl"
    if path.exists():
        return path
    search = ["micromamba", "search", "-c", "conda-forge", "--json", "flash-attn=2.8.3=py311*"]
    package = json.loads(subprocess.check_output(search))["result"]["pkgs"][0]
    path.parent.mkdir(parents=True, exist_ok=True)
    archive, _ = urllib.request.urlretrieve(package["url"], path.parent / package["fn"])
    subprocess.run(["micromamba", "package", "extract", archive, path.parent / "x"], check=True)
    site = path.parent / f"x/lib/python{PYTHON}/site-packages"
    files = [file for file in site.rglob("*") if file.is_file() and file.suffix != ".pyc"]
    # conda's RECORD also lists files that went into other packages.
    record = "".join(f"{file.relative_to(site)},,\n" for file in files)
    next(site.glob("*.dist-info/RECORD")).write_text(record)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as output:
        for file in sorted(files, key=lambda file: ("dist-info" in str(file), file)):
            output.write(file, file.relative_to(site))
    return path


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    all_wheels(folder)
    for version in TORCHES:
        torch_environment(folder, version)
    science_environment(folder)
    wheel(folder, "torch", "2.4.0")
    flash_attn_wheel(folder)


if __name__ == "__main__":
    main()
