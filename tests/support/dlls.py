"""Builds small Windows DLLs and Pythons with clang and lld, and AMD's bundles with clang's own tool."""

import functools
import os
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

from .binaries import ROOT, wheel

TOOLS = ROOT / ".deps/cross/bin"
WINDOWS_TAG = "cp311-cp311-win_amd64"
PYD = ".cp311-win_amd64.pyd"


def tool(name, *arguments, **options):
    return subprocess.run([TOOLS / name, *arguments], check=True, capture_output=True, **options)


def dll(exports=(), imports=None, sections=None, **options):
    """`imports` gives the names for each DLL. A name such as "#5" is an ordinal."""
    needs = tuple((name, tuple(names)) for name, names in (imports or {}).items())
    return built(tuple(exports), needs, tuple((sections or {}).items()), **options)


def definition(name):
    return f"n{name[1:]} @{name[1:]} NONAME" if name.startswith("#") else name


@functools.lru_cache(None)
def built(exports, imports, sections, version=None, linker=None, is_program=False):
    with tempfile.TemporaryDirectory() as scratch:
        source = ".text\n.globl start\nstart: ret\n"
        for name in exports:
            label = definition(name).split()[0]
            source += f'.globl "{label}"\n"{label}": ret\n'
        source += ".data\n"
        link = ["/nodefaultlib", "/machine:x64", "/out:out.dll", "code.obj", "/opt:noref"]
        for number, (library, names) in enumerate(imports):
            lines = [f'LIBRARY "{library}"', "EXPORTS", *map(definition, names)]
            Path(scratch, "needs.def").write_text("\n".join(lines))
            made = ["/lib", "/def:needs.def", "/machine:x64", f"/out:{number}.lib"]
            tool("lld-link", *made, cwd=scratch)
            link.append(f"{number}.lib")
            source += "".join(f'.quad "__imp_{definition(name).split()[0]}"\n' for name in names)
        if version:
            major, minor, build = version
            fixed = struct.pack("<II4H", 0xFEEF04BD, 0x10000, minor, major, 0, build)
            sections = (*sections, (".rsrc", bytes(16) + fixed))
        for number, (name, content) in enumerate(sections):
            Path(scratch, f"{number}.bin").write_bytes(content)
            source += f'.section {name},"dr"\n.balign 8\n.incbin "{number}.bin"\n'
        assemble = [
            "--target=x86_64-pc-windows-msvc",
            "-c",
            "-x",
            "assembler",
            "-",
            "-o",
            "code.obj",
        ]
        tool("clang", *assemble, input=source.encode(), cwd=scratch)
        Path(scratch, "own.def").write_text("\n".join(["EXPORTS", *map(definition, exports)]))
        kind = ["/entry:start", "/subsystem:console"] if is_program else ["/dll", "/noentry"]
        tool("lld-link", *link, *kind, "/def:own.def", cwd=scratch)
        content = bytearray(Path(scratch, "out.dll").read_bytes())
    if linker:
        options_at = struct.unpack_from("<I", content, 0x3C)[0] + 24
        content[options_at + 2 : options_at + 4] = bytes(linker)
    return bytes(content)


def pyd(imports=None, name="_C", **options):
    return dll([f"PyInit_{name}"], imports, **options)


def windows_wheel(folder, module, files=None, name="demo", **options):
    """A wheel whose package imports `module` as its _C."""
    members = {f"{name}/__init__.py": "from . import _C\n", f"{name}/_C{PYD}": module}
    return wheel(folder, {**members, **(files or {})}, name, **{"tag": WINDOWS_TAG, **options})


def unpack(site, *wheels):
    for path in wheels:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(site)


def python_files():
    """As much of an installed CPython 3.11.9 as whlfit reads."""
    return {
        "python.exe": dll(
            [], {"python311.dll": ["Py_Main"]}, is_program=True, version=(3, 11, 9150)
        ),
        "python311.dll": dll(["Py_Main", "PyModule_Create2"]),
        "python3.dll": dll(["PyModule_Create2"]),
        "Lib/site-packages/README.txt": "",
    }


def torch_wheel(folder, version, c10=(), more=None, cuda=None, **c10_options):
    """A torch whose c10.dll exports these names."""
    files = {
        "torch/version.py": f"__version__ = '{version}'\ncuda = {cuda!r}\n",
        "torch/lib/c10.dll": dll(["c10_start", *c10], **c10_options),
        "torch/lib/torch_python.dll": dll(["initModule"], {"c10.dll": ["c10_start"]}),
        f"torch/_C{PYD}": pyd({"torch_python.dll": ["initModule"]}),
    }
    release = version.partition("+")[0]
    return wheel(folder, {**files, **(more or {})}, "torch", release, tag=WINDOWS_TAG)


@functools.lru_cache(None)
def bundle(*targets, version=None, payload=b"code"):
    """One offload bundle. With a `version` it is compressed."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "code").write_bytes(payload)
        ids = ["host-x86_64-unknown-linux-gnu", *(f"hipv4-amdgcn-amd-amdhsa--{t}" for t in targets)]
        command = ["--type=o", "--targets=" + ",".join(ids), "--output=out", "--input=/dev/null"]
        command += ["--input=code"] * len(targets) + ["--compress"] * bool(version)
        variables = {**os.environ, "COMPRESSED_BUNDLE_FORMAT_VERSION": str(version or 3)}
        tool("clang-offload-bundler", *command, cwd=scratch, env=variables)
        return Path(scratch, "out").read_bytes()
