#!/usr/bin/env python3
"""The real environments and wheels that the benchmarks use, made on demand in a folder of yours.

Usage: bench/inputs.py FOLDER     (fetches them all now; needs uv and micromamba on PATH)
"""

from __future__ import annotations

import json
import re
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
# Large wheels, and ones from many linkers and packers.
VARIED = """
    av==15.1.0 catboost==1.2.8 cmake==4.1.0 cryptography==46.0.2 ctranslate2==4.6.0
    cupy-cuda12x==13.6.0 decord==0.6.0 duckdb==1.4.0 faiss-cpu==1.12.0 grpcio==1.75.1 h5py==3.14.0
    hf-xet==1.1.10 jax-cuda12-pjrt==0.7.2 jaxlib==0.7.2 kaldi-native-fbank==1.22.3 lightgbm==4.6.0
    llvmlite==0.45.1 lxml==6.0.2 matplotlib==3.10.6 mediapipe==0.10.21 mujoco==3.3.6 numba==0.62.1
    numpy==1.26.4 numpy==2.3.3 nvidia-cublas-cu12==12.8.4.1 nvidia-cuda-runtime-cu12==12.8.90
    nvidia-nccl-cu12==2.27.3 nvidia-nvshmem-cu12==3.3.20 onnx==1.19.0 onnxruntime-gpu==1.23.0
    onnxruntime==1.23.0 open3d==0.19.0 opencv-python-headless==4.9.0.80 opencv-python==4.11.0.86
    openvino==2025.3.0 orjson==3.11.3 ortools==9.14.6206 pandas==2.0.3 pandas==2.3.3 pillow==11.3.0
    polars==1.33.1 psycopg2-binary==2.9.10 py-spy==0.4.4 pyarrow==14.0.2 pyarrow==27.0.0
    pydantic-core==2.33.2 pymupdf==1.26.4 pyproj==3.7.2 pyqt6-qt6==6.9.2 pyside6-essentials==6.9.3
    pyzmq==27.1.0 rasterio==1.4.3 ray==2.61.0 rdkit==2025.3.6 ruff==0.13.3 safetensors==0.6.2
    scikit-image==0.25.2 scikit-learn==1.7.2 scipy==1.16.2 sentencepiece==0.2.1 sgl-kernel==0.3.21
    shapely==2.1.2 soundfile==0.13.1 spacy==3.8.7 spconv-cu120==2.3.6 tensorflow-cpu==2.20.0
    tensorstore==0.1.77 tiktoken==0.11.0 tokenizers==0.22.1 torch==2.4.0 torch==2.8.0 triton==3.0.0
    triton==3.4.0 uvloop==0.21.0 vllm==0.11.0 vllm==0.6.3.post1 vtk==9.5.2 warp-lang==1.9.1
    xgboost==3.0.5 xgrammar==0.1.25
"""
SCIENCE = [
    "numpy",
    "scipy",
    "pandas",
    "pillow",
    "pyarrow",
    "opencv-python-headless",
    "scikit-learn",
]
# With those, over 2,000 libraries.
MANY = [
    "astropy",
    "av",
    "cupy-cuda12x==13.6.0",
    "h5py",
    "matplotlib",
    "numba",
    "ortools",
    "pycryptodome",
    "pyqt6",
    "rasterio",
    "rdkit",
    "pyside6-essentials==6.9.3",
    "scikit-image",
    "spacy",
    "statsmodels",
    "torchaudio==2.8.0",
    "torchvision",
    "vtk==9.5.2",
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
    def copies() -> list[Path]:
        start = f"{name.replace('-', '_')}-{version}-"
        return [path for path in folder.glob("wheels/*.whl") if path.name.lower().startswith(start)]

    if not copies():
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
    return copies()[0]


def all_wheels(folder: Path) -> list[Path]:
    return [wheel(folder, name, version) for name in WHEELS for version in WHEELS[name]]


def varied_wheels(folder: Path) -> list[Path]:
    found = [wheel(folder, *pin.split("==")) for pin in VARIED.split()]
    return [*found, flash_attn_wheel(folder)]


def torch_for(path: Path) -> str:
    """The release in TORCHES that the wheel pins, so that it may fit, or else 2.8."""
    with zipfile.ZipFile(path) as archive:
        name = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        pin = re.search(rb"^Requires-Dist: torch ?\(?==([\d.]+)", archive.read(name), re.M)
    return pin[1].decode() if pin and pin[1].decode() in TORCHES else "2.8.0"


def add_dist_info(archive: zipfile.ZipFile, name: str, more_metadata: str = "") -> None:
    """Makes the archive a wheel of version 1 that installers take."""
    folder = f"{name}-1.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{more_metadata}"
    archive.writestr(f"{folder}/METADATA", metadata)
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
    varied_wheels(folder)


if __name__ == "__main__":
    main()
