"""A stand-in torch of a few releases, extensions built against it, and environments to hold them."""

import subprocess
import sysconfig
import venv
import zipfile
from pathlib import Path

from .binaries import FIXTURES, PYTHON, SUFFIX, container, library, rpath, section, wheel

# For each: its type for a device's index, and its C++ ABI.
TORCHES = {
    "2.1.2+cu121": ("int", 0),
    "2.2.2+cu121": ("int", 0),
    "2.4.0+cu121": ("signed char", 0),
    "2.4.0+cu118": ("signed char", 0),
    "2.4.0+cpu": ("signed char", 0),
    "2.5.1+cu124": ("signed char", 0),
    "2.6.0+cu126": ("signed char", 1),
}
USUAL = "2.4.0+cu121"


def flags(torch):
    index, abi = TORCHES[torch]
    return [f"-DDEVICE_INDEX={index}", f"-D_GLIBCXX_USE_CXX11_ABI={abi}"]


def cudart_name(torch):
    return "libcudart.so.11.0" if "cu11" in torch else "libcudart.so.12"


def cudart(torch, exports="cudaFree"):
    name = cudart_name(torch)
    source = f"int {exports}(void* p) {{ return 0; }}"
    return library(source, name, versions=f"{name} {{ global: *; }};")


def libraries(torch):
    """What an extension links to."""
    c10 = library(FIXTURES / "c10.cpp", "libc10.so", flags=flags(torch))
    if "cpu" in torch:
        return {"libc10.so": c10}
    options = [*flags(torch), "-DCUDA"]
    c10_cuda = library(FIXTURES / "c10.cpp", "libc10_cuda.so", [cudart(torch)], options)
    return {"libc10.so": c10, "libc10_cuda.so": c10_cuda, cudart_name(torch): cudart(torch)}


def extension(torch=USUAL, needs=(), options=()):
    options = [*flags(torch), f"-I{sysconfig.get_path('include')}", *options]
    options += [] if "cpu" in torch else ["-DCUDA"]
    return library(FIXTURES / "extension.cpp", None, [*libraries(torch).values(), *needs], options)


def extension_wheel(folder, torch=USUAL, name="demo", binary=None, **options):
    files = {
        f"{name}/__init__.py": "import torch\nfrom . import _C\n",
        f"{name}/_C{SUFFIX}": binary or extension(torch),
    }
    return wheel(folder, files, name, **options)


def torch_wheels(folder, torch):
    """torch, and the nvidia-cuda-runtime wheel that it finds by its search path."""
    version, channel = torch.split("+")
    cuda = None if channel == "cpu" else f"{channel[2:4]}.{channel[4:]}"
    parts = libraries(torch)
    runtime = [parts.pop(cudart_name(torch))] if cuda else []
    search = "$ORIGIN/../../nvidia/cuda_runtime/lib:$ORIGIN"
    python = library("", "libtorch_python.so", list(parts.values()), rpath(search))
    files = {
        "torch/__init__.py": (FIXTURES / "torch_init.py").read_text(),
        "torch/version.py": f"__version__ = '{torch}'\ncuda: str = {cuda!r}\nhip = None\n",
        "torch/lib/libtorch_global_deps.so": library("", None, runtime, rpath(search)),
        "torch/lib/libtorch_python.so": python,
        **{f"torch/lib/{name}": content for name, content in parts.items()},
    }
    if not cuda:
        return [wheel(folder, files, "torch", version)]
    name = f"nvidia_cuda_runtime_cu{cuda[:2]}"
    return [
        wheel(folder, files, "torch", version, metadata=f"Requires-Dist: {name}=={cuda}"),
        wheel(folder, {f"nvidia/cuda_runtime/lib/{cudart_name(torch)}": runtime[0]}, name, cuda),
    ]


class Environment:
    """A real virtual environment."""

    def __init__(self, prefix, torch=USUAL, pip=False):
        self.prefix = prefix
        self.python = prefix / "bin/python"
        self.site = prefix / f"lib/python{PYTHON}/site-packages"
        self.option = ["--python", self.python]
        venv.create(prefix, symlinks=True)
        if pip:
            for part in Path(sysconfig.get_path("purelib")).glob("pip*"):
                (self.site / part.name).symlink_to(part)
        if torch:
            self.unpack(*torch_wheels(prefix / "wheels", torch))

    def unpack(self, *wheels):
        for path in wheels:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(self.site)

    def spoil_torch(self, body="", needs=()):
        """Rebuilds the installed torch's libtorch_python.so with more code or more needs."""
        folder = self.site / "torch/lib"
        own = [path.read_bytes() for path in sorted(folder.glob("libc10*.so"))]
        search = rpath("$ORIGIN/../../nvidia/cuda_runtime/lib:$ORIGIN")
        content = library(body, "libtorch_python.so", [*own, *needs], search)
        (folder / "libtorch_python.so").write_bytes(content)

    def give_torch_gpu_code(self, *targets):
        """The stand-in has none, and an installed torch is judged by what its files hold."""
        content = library("", "libtorch_cuda.so", [section(container(*targets))])
        (self.site / "torch/lib/libtorch_cuda.so").write_bytes(content)

    def run(self, *arguments, **options):
        return subprocess.run([self.python, *arguments], capture_output=True, text=True, **options)

    def import_error(self, name="demo", **options):
        """The real loader's word: the last line of the traceback, or nothing."""
        return "".join(self.run("-c", f"import {name}", **options).stderr.splitlines()[-1:])
