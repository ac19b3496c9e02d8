"""Prints what whlfit needs to know of an interpreter, as NUL-separated keys and values.

It runs under -S on any Python from 3.8, and imports only what start-up has loaded anyway.
"""

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # Files in the current folder must not stand in for the standard library.

import os
import site


def add_paths_only(folder: str, name: str, known: "set[str] | None") -> "set[str] | None":
    """Reads a .pth file as `site` does, but runs none of the code in it."""
    try:
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            for line in file.read().lstrip("\ufeff").split("\n"):
                if line.startswith(("import ", "import\t")):
                    # This is how uv and others put one environment on top of another.
                    for call in line.split("addsitedir(")[1:]:
                        if call[:1] in "'\"" and call[1:].split(call[0])[0] not in sys.path:
                            site.addsitedir(call[1:].split(call[0])[0], known)
                elif line.strip() and not line.startswith("#"):
                    path = os.path.abspath(os.path.join(folder, line.rstrip()))
                    if path not in sys.path and os.path.exists(path):
                        sys.path.append(path)
    except OSError:
        pass
    return known


def folders_in_front() -> "list[str]":
    """Those of PYTHONPATH, less the Python's own sites."""
    entries = os.environ.get("PYTHONPATH")
    if not entries:
        return []
    sites = site.getsitepackages() + ([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])
    own = {os.path.realpath(path) for path in sites}
    return [
        os.path.abspath(path) for path in entries.split(":") if os.path.realpath(path) not in own
    ]


def facts() -> "list[tuple[str, str]]":
    import _imp

    site.addpackage = add_paths_only  # type: ignore[assignment]
    site.main()
    try:
        libc = os.confstr("CS_GNU_LIBC_VERSION") or ""
    except (OSError, ValueError):
        libc = ""
    return [
        ("version", ".".join(str(part) for part in sys.version_info[:3])),
        ("implementation", sys.implementation.name),
        ("abiflags", getattr(sys, "abiflags", "")),
        ("suffix", _imp.extension_suffixes()[0]),
        ("executable", sys.executable),
        ("binary", os.path.realpath("/proc/self/exe")),
        ("prefix", sys.prefix),
        ("base_prefix", sys.base_prefix),
        ("stdlib", os.path.dirname(os.__file__)),
        ("site", site.getsitepackages()[0]),
        ("libc", libc),
        ("built_in", " ".join(sys.builtin_module_names)),
        *(("path", path) for path in sys.path),
        *(("python_path", path) for path in folders_in_front()),
        # A wrapper script may have changed these on the way.
        *((name, os.environ.get(name, "")) for name in ("LD_LIBRARY_PATH", "LD_PRELOAD")),
    ]


report = "".join(key + "\0" + value + "\0" for key, value in facts())
sys.stdout.flush()
sys.stdout.buffer.write(os.fsencode("\0whlfit-facts\0" + report))
sys.stdout.flush()
os._exit(0)
