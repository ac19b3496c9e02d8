"""Builds small ELF files and wheels from source."""

import base64
import functools
import hashlib
import io
import os
import platform
import random
import struct
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures"
CXX = os.environ.get("WHLFIT_TEST_CXX", "g++")
ARCH = platform.machine()
CP = f"cp3{sys.version_info[1]}"
PYTHON = f"3.{sys.version_info[1]}"
TAG = f"{CP}-{CP}-linux_{ARCH}"
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
_built = {}


@functools.lru_cache(None)
def plain_specs():
    """conda's compiler would add its own prefix to every library's search path."""
    specs = subprocess.check_output([CXX, "-dumpspecs"], text=True)
    return "*link_command:" + specs.partition("*link_command:")[2]


def library(source, soname=None, needs=(), flags=(), versions=None):
    """A shared library's bytes, from C text or a C++ file. `needs` holds libraries' bytes."""
    key = (str(source), soname, tuple(needs), tuple(flags), versions)
    if key not in _built:
        with tempfile.TemporaryDirectory() as scratch:
            is_file = isinstance(source, Path)
            Path(scratch, "plain.specs").write_text(plain_specs())
            command = [
                CXX,
                "-specs=plain.specs",
                "-shared",
                "-fPIC",
                "-w",
                "-o",
                "out",
                "-Wl,--no-as-needed",
                *flags,
            ]
            command += [source, "-std=c++20"] if is_file else ["-x", "c", "-", "-x", "none"]
            command += [] if is_file else ["-nodefaultlibs"]
            command += [f"-Wl,-soname,{soname}"] if soname else []
            for number, need in enumerate(needs):
                Path(scratch, f"{number}.so").write_bytes(need)
                command.append(f"{number}.so")
            command += [] if is_file or soname == "libc.so.6" else ["-lc"]
            if versions:
                Path(scratch, "versions").write_text(versions)
                command.append("-Wl,--version-script,versions")
            text = "" if is_file else source
            subprocess.run(command, input=text, text=True, cwd=scratch, check=True)
            _built[key] = Path(scratch, "out").read_bytes()

    return _built[key]


def patched(elf, *arguments):
    """The library after patchelf."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(elf)
        subprocess.run([Path(CXX).with_name("patchelf"), *arguments, file.name], check=True)
        return Path(file.name).read_bytes()


def dynamic_entry(elf, tag):
    """The offset of a dynamic entry's value."""
    headers = [struct.unpack_from("<IIQ", elf, 64 + 56 * i) for i in range(elf[56])]
    start = next(offset for kind, _, offset in headers if kind == 2)
    return next(
        at + 8 for at in range(start, len(elf), 16) if struct.unpack_from("<Q", elf, at)[0] == tag
    )


def table(elf, tag):
    """The address that a dynamic entry gives, which in a small library is the offset too."""
    return struct.unpack_from("<Q", elf, dynamic_entry(elf, tag))[0]


def rpath(path):
    return ["-Wl,--disable-new-dtags", f"-Wl,-rpath,{path}"]


def runpath(path):
    return ["-Wl,--enable-new-dtags", f"-Wl,-rpath,{path}"]


def module(body="", name="_C", **options):
    """A library that passes for a Python module, and runs `body` nowhere."""
    return library(f"{body}\nvoid* PyInit_{name}(void) {{ return 0; }}", **options)


def importable(body="", **options):
    """A module called _C that Python really imports. It too runs `body` nowhere."""
    source = f"""#include "{sysconfig.get_path("include")}/Python.h"
        {body}
        static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "_C"}};
        PyMODINIT_FUNC PyInit__C(void) {{ return PyModule_Create(&definition); }}"""
    return library(source, **options)


def exports(*symbols):
    """C text that defines these functions."""
    return "".join(f"int {symbol}(void) {{ return 0; }}\n" for symbol in symbols)


def uses(*symbols):
    """C text that needs these functions from another library."""
    return "".join(f"int {name}(void); void* use_{name} = {name};\n" for name in symbols)


# What NumPy 1's import_array() leaves in a module. NumPy 2's also names numpy._core.
NUMPY1 = """const char* table(PyObject* api) {
    return PyCapsule_GetPointer(api, 0) ? "numpy.core._multiarray_umath" : "_ARRAY_API not found";
}"""
NUMPY2 = NUMPY1.replace("numpy.core", "numpy._core")


def container(*targets, payload=b"", ptx_isa=(8, 0), zstd=False):
    """One fat binary, with an entry for each target such as sm_90a or compute_80."""
    entries = b""
    for target in targets:
        kind, number = target.split("_")
        flags = 0x11 | 0x8000 * zstd | {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
        body = payload + b"\0" * (8 - len(payload) % 8)
        fields = (1 if kind == "compute" else 2, 0x101, 64, len(body), 0, 0, *ptx_isa[::-1])
        entries += struct.pack("<HHIQIIHHIIIQ16x", *fields, int(number.rstrip("af")), 0, 0, flags)
        entries += body
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


@functools.lru_cache(None)
def section(content, name=".nv_fatbin"):
    """Linker input, for `needs`, that puts bytes into a section."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "bytes").write_bytes(content)
        flags = {".text": "ax", ".debug_info": ""}.get(name, "a")
        source = (
            f'.section .note.GNU-stack,""\n.section {name},"{flags}"\n.balign 8\n.incbin "bytes"\n'
        )
        command = [CXX, "-c", "-x", "assembler", "-", "-o", "out"]
        subprocess.run(command, input=source, text=True, cwd=scratch, check=True)
        return Path(scratch, "out").read_bytes()


def noise(size):
    return random.Random(size).randbytes(size)


def ballast(size=(3 << 20) + 4096, name=".ballast"):
    """Linker input that no compression shrinks, so that a library is read in part."""
    return section(noise(size), name)


def package(folder, binary, files=None, name="demo", **options):
    """A wheel whose package imports `binary` as its module _C."""
    members = {f"{name}/__init__.py": "from . import _C\n", f"{name}/_C{SUFFIX}": binary}
    return wheel(folder, {**members, **(files or {})}, name, **options)


def source_archive(folder, name, version, members):
    path = folder / f"{name}-{version}.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{member}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content.encode()))
    return path


def wheel(folder, files=None, name="demo", version="1.0", label="", tag=TAG, metadata="", **zipped):
    """Writes a wheel that pip accepts. As on GitHub, `label` is in the file's name alone."""
    info = f"{name}-{version}.dist-info"
    members = {f"{name}/__init__.py": "", **(files or {})}
    members.setdefault(
        f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}\n"
    )
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
    members = {k: v.encode() if isinstance(v, str) else v for k, v in members.items()}
    record = ""
    for member, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record += f"{member},sha256={digest},{len(content)}\n"
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}{'+' + label if label else ''}-{tag}.whl"
    zipped = {"compression": zipfile.ZIP_DEFLATED, "compresslevel": 1, **zipped}
    with zipfile.ZipFile(path, "w", **zipped) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return path
